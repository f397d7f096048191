"""One file for each kind of chart. Each function takes a `View`, and yields the figures that fit it."""
