"""Compares our Breeze TTS 2 with its makers' runtime, which the xinference package ships."""
