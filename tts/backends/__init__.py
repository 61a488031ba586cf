"""Everything that depends on the device: the optimized layers, the kernels and the loading of compiled steps."""
