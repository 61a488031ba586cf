"""The C++ kernels for the CPU. They are compiled on the user's machine, for its processor."""
