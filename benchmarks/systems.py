"""What the systems under test are called, in results and in the report."""

EXACT, FAST = "Pocket exact", "Pocket fast"
PEER, PEER_INT8, PTTS, PTTS_INT8 = "pocket-tts", "pocket-tts quantized", "ptts f32", "ptts q8_0"
SMALL, SMALL_PEER = "Pocket 7M exact", "pocket-tts 7M"
MINI, MINI_FAST, MINI_EAGER, PIPER = "mini exact", "mini fast", "mini eager", "Piper"
QWEN_PEER = "qwen-tts"
