"""Compiled array operations that know no biology."""
