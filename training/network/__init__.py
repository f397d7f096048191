"""Training of the two networks behind the `network` segmenter."""
