"""Turns segments into ordered audio: the scheduler, the step, its two drivers, and compilation."""
