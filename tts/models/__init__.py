"""The model families, behind the two protocols in `protocols`."""
