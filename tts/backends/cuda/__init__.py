"""The CUDA backend: CUDA graphs, a Triton attention kernel and bfloat16 linear layers."""
