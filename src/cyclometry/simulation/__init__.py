"""Cells and scenes with known truth, for the demo, the tests and training."""
