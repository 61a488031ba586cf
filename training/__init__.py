"""Builds the mini model. Not part of the installed package."""
