"""A napari plugin that opens a results folder. It needs the `napari` extra."""
