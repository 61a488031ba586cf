"""VoxCPM2: two language models over continuous latents, a diffusion transformer (DiT), and a variational autoencoder.

A patch is four latents, and 160 ms of speech at 48 kHz. A position holds one token or one patch. In each step, a local
encoder embeds the last patch, the base LM and the residual LM advance by one position, and the DiT turns noise into the
next patch by flow matching. The noise is an input of the step, and the temperature scales it.

The guidance is inside the DiT, so a segment takes one cache row. Rows with the same voice share the pages of its clip.
"""
