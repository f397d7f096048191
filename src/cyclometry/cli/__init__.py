"""The command. It parses and prints; the analysis is in the layers below."""
