"""Qwen3-TTS, a codec language model of Qwen3 layers. `tts.models.codec_lm` describes its step.

Rows with the same instructions, language and voice share the pages of their prefix. The weights keep their stored
types: bfloat16 for the talker, and float32 for the codec.

A segment's whole text is read before its first frame, as with qwen-tts's `non_streaming_mode=True`. Its other mode
feeds one token a frame, and is reported to speed up as it goes.
"""
