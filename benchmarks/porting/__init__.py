"""Shared tools that compare Qwen, Breeze and VoxCPM with their makers' code, on random weights."""
