"""The sizes that the step depends on. They are not in `config`, because that imports pydantic, which is slow."""

SAMPLE_RATE, CLIP_SAMPLE_RATE = 48_000, 16_000  # The VAE decodes at the first rate, and encodes at the second.
PATCH_LATENTS, LATENT_CHANNELS = PATCH_SHAPE = 4, 64
PATCH_SAMPLES, CLIP_PATCH_SAMPLES = 7680, 2560
