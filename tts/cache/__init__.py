"""The key/value cache behind every attention layer in the product."""

from tts.cache.ring import make_fixed_attention_mask
from tts.cache.store import Placement, StaticShiftKVCache

__all__ = ["Placement", "StaticShiftKVCache", "make_fixed_attention_mask"]
