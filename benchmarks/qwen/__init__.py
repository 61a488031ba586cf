"""Compares our Qwen3-TTS with its reference implementation, the qwen-tts package, on random weights."""
