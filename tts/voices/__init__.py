"""Voices: the built-in catalogue, those that users save, and clones that stay private."""
