"""Compares our VoxCPM2 with its makers' package, voxcpm."""
