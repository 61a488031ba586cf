"""Kyutai's Pocket TTS, on transformers' modules and our cache."""
