"""Kyutai's Pocket TTS, on our layers and our cache."""
