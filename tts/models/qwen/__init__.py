"""Qwen3-TTS: a talker and a code predictor, both of Qwen3 layers, over a codec of 16 codes a frame."""
