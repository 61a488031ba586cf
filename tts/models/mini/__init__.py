"""Mini: a 4M-parameter model that this project trains, distilled from two Piper voices.

It speaks through those voices' own flows and HiFi-GAN decoders. They are checked against their SHA-256, because the
model fits no others. `training/` has the recipe.

- It predicts Piper's prior, as 20 principal components. After the flow, the average of two good latents is a bad one,
  so a model that learns averages would sound rough. Before the flow, even a crude guess sounds clean.
- As in Piper, each phoneme has two positions: itself, and the transition to the next. A bidirectional convolutional
  encoder predicts a first latent and a duration for each position.
- A two-layer Llama decoder sees all the phonemes and the last 64 steps (3 s), in training as in use. A step corrects
  the latents of four frames (46 ms), and emits a timing token.
- The timing token advances a cursor by at most one position a frame, and must advance it within 64 frames. So no word
  can be skipped or repeated, speech always ends, and word times are known.
- Each position lasts a little over its predicted median duration. Greedy decoding would linger, and free sampling
  would sometimes cut a sound short. The prior gets 25 to 40% of Piper's noise. Both follow the temperature.
- The flow looks 32 frames ahead and the decoder 11, so the first audio comes after twelve steps.

The vocoder runs outside the decode step, and on a CPU one row at a time. Each voice has its own, and it is far more
efficient on a second of frames than on one step's.
"""
