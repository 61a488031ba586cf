"""Turns segments into ordered audio, with continuous batching.

`request` holds a request's state. `admission` decides which requests may start, and `scheduler` chooses each batch.
`core` is the step that joins them to a model, and `drivers` calls that step in a loop.
"""
