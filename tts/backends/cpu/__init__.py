"""The CPU backend: our C++ kernels, the layers that call them, and thread management."""
