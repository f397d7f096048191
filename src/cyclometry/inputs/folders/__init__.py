"""Folders that no instrument laid out: fields, channels and wells from names that people chose."""
