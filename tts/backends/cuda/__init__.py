"""The CUDA backend: CUDA graphs, a Triton attention kernel and bfloat16 linear layers.

KV caches, norms and the residual stream are always float32. The other types depend on the model and the precision:

- Pocket: float32. `fast` uses bfloat16 for the transformers' linear layers, and TF32 for convolutions.
- mini: float32. `fast` uses TF32 in the vocoder. The network stays exact, because it chooses the timing.
- Qwen: bfloat16 for the talker's and the predictor's linear layers, as they are stored, and float32 for the codec.
  `fast` uses TF32 for the codec's convolutions.

Prefill and mini's vocoder take many rows in one eager pass. While a package is compiled, the builder's process holds a
second copy of the weights and the rows. If that does not fit, the CUDA graphs keep serving.
"""
