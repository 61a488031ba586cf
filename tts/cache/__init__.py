"""The static-shape KV cache that every attention layer in Shiftvoice uses."""

from tts.cache.kv_cache import StaticShiftKVCache
from tts.cache.mask import make_fixed_attention_mask
from tts.cache.storage import AttentionMetadata

__all__ = ["AttentionMetadata", "StaticShiftKVCache", "make_fixed_attention_mask"]
