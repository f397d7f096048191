"""Per-cell tables from other tools."""
