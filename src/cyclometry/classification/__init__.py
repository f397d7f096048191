"""From the rows of a whole experiment to each cell's phase."""
