"""Qwen3-TTS: a talker and a code predictor, both of Qwen3 layers, over a codec of 16 codes a frame.

A frame is 80 ms. Each code is sampled from the 50 most likely, with Gumbel noise that is an input of the step, so
temperature 0 is greedy. The codec's 72-frame window slides in `StaticShiftKVCache`. Rows with the same instructions,
language and voice share the pages of their prefix. The weights keep their stored types: bfloat16 for the talker, and
float32 for the codec.

A segment's whole text is read before its first frame, as with qwen-tts's `non_streaming_mode=True`. Its other mode
feeds one token a frame, and is reported to speed up as it goes.
"""
