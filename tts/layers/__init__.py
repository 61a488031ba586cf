"""Layers that several model families use, and that a backend can replace with optimized ones."""
