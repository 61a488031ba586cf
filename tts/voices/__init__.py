"""Voices: the built-in ones, those that users save, and unsaved clones."""
