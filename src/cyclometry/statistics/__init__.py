"""Fractions per sample, with their intervals."""
