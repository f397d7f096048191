"""Sample sheets: what each well or file holds, in whichever shape it was typed."""
