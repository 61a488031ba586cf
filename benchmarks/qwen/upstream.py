"""The client of `oracle.py`, which runs qwen-tts."""

from typing import Any

import numpy as np

from benchmarks.porting.upstream import Case, Upstream
from tts.audio.pcm import silence
from tts.models.codec_lm.constants import SAMPLE_RATE
from tts.models.qwen.model import AFTER_CLIP_SECONDS
from tts.models.qwen.prompt import LANGUAGES


class QwenUpstream(Upstream):
    oracle, packages = "benchmarks.qwen.oracle", ("qwen-tts",)

    def adapt(self, case: Case) -> dict[str, Any]:
        clip = case.clip
        if clip is not None and case.transcript:
            clip = np.concatenate([clip, silence(AFTER_CLIP_SECONDS, SAMPLE_RATE)])
        return {"language": LANGUAGES.get(case.language), "clip": clip}
