"""Our kernels, and the threads that run them."""
