"""The key/value cache behind every attention layer in the product."""

from tts.cache.kv_cache import AttentionMetadata, StaticShiftKVCache
from tts.cache.mask import make_fixed_attention_mask

__all__ = ["AttentionMetadata", "StaticShiftKVCache", "make_fixed_attention_mask"]
