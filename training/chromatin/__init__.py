"""The training of the chromatin model."""
