"""Qwen3-TTS beside qwen-tts, its makers' package, on random weights."""
