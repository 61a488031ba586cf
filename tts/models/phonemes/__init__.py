"""Converts English text to IPA, for models that read eSpeak NG's phonemes. See docs/pronunciation.md for the method."""

from tts.models.phonemes.phonemize import phonemize, warm_up

__all__ = ["phonemize", "warm_up"]
