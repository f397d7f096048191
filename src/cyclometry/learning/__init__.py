"""Classifiers, the networks' runtime, model files and scores."""
