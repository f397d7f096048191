"""From a nuclear channel to outlines."""
