"""Builds the mini model. Not part of the installed package.

`make train` builds the corpus, runs the teachers and trains, under `training/work`. It resumes where it stopped; delete
that folder to start again. It fetches Debian's packages with `apt-get download`. The shipped weights follow this
recipe, which takes 16 minutes for the teachers and 57 for training, on one core in float32 with Muon and AdamW:

- Text: 26,426 lines of prose from Debian's `fortunes` and `wordnet-base`, with extra questions, long sentences and
  fragments, and generated words, numbers and spelled letters. WordNet is by Princeton University, under its own
  licence. No training text is shipped.
- Targets: the teachers' priors and durations without noise, half of the lines for each voice. No audio is used.
- Encoder: L1 on the latents plus 0.3 × L1 on the log durations, for 2,800 steps of 3,600 phonemes. On 200 held-out
  lines these are 0.283 and 0.213.
- Decoder: with the encoder frozen, L1 on the latents plus 0.3 × cross-entropy on the timing, for 350 steps. Held out,
  these are 0.275 and 1.26.
- Contrast: averaging flattens the intonation, so each component's deviation from its phoneme's mean is scaled to match
  the teacher's.

No quality metric is a training loss. The predicted MOS, the pitch range and wav2vec2 guided the choice of the noise,
the contrast and the spread of durations, mostly on other text than the benchmark's.
"""
