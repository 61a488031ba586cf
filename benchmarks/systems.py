"""What the systems under test are called, in results and in the report."""

POCKET_EXACT, POCKET_FAST = "Pocket exact", "Pocket fast"
POCKET_TTS, POCKET_TTS_INT8, PTTS, PTTS_INT8 = "pocket-tts", "pocket-tts quantized", "ptts f32", "ptts q8_0"
POCKET_7M, POCKET_TTS_7M = "Pocket 7M exact", "pocket-tts 7M"
MINI_EXACT, MINI_FAST, MINI_EAGER, PIPER = "mini exact", "mini fast", "mini eager", "Piper"
QWEN_TTS = "qwen-tts"
