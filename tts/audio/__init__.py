"""Decodes, processes, encodes and plays audio, and renders captions. This package does not import torch."""
