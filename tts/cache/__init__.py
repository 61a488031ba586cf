"""The key/value cache behind every attention layer in the product."""

from tts.cache.ring import make_fixed_attention_mask
from tts.cache.store import AttentionMetadata, StaticShiftKVCache

__all__ = ["AttentionMetadata", "StaticShiftKVCache", "make_fixed_attention_mask"]
