"""The two halves of a run: fields to rows, and rows to answers."""
