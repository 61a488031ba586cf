"""Turns a request into speech: `planning` makes segments, the engine generates them, and `postprocess` joins them."""
