"""Breeze TTS 2, a codec language model with a text encoder. `tts.models.codec_lm` describes its step.

The prompt is a reference (a clip's transcript and codes), if there is one, and then a passage (the instructions and the
text). Each text is encoded on its own, so the reference does not depend on the passage, and rows with the same voice
share its pages. Unlike Qwen's, the codec starts empty for a clone.

Instructions use classifier-free guidance. A guided segment has two branches, with and without its instructions, and
each takes one cache row and one row of the step. A segment without instructions pays for only one.
"""
