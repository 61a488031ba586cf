"""Samples in, samples or bytes out. No torch."""
