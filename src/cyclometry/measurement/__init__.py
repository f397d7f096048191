"""From outlines and pixels to one row per nucleus."""
