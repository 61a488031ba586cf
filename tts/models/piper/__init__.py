"""Piper's voices: VITS models in dozens of languages, from the hub or from a user's own files.

The model is not autoregressive. Its text encoder and duration predictor read a whole segment, and give a prior for each
frame. They are a sixth of the work, and run in onnxruntime as the voice's own graph defines them (`prior`). The flow
and the decoder then stream the audio on our kernels (`tts.models.vits`).

The temperature scales the noise that the voice's configuration asks for. So 1 is Piper's default, and 0 has no noise.
"""
