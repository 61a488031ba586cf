"""Builds the talker's prompt. The whole text comes before the audio, so a decode step needs no text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tts.models.codec_lm.constants import (
    ABSENT,
    GROUPS,
    MAX_CLIP_FRAMES,
    MAX_INSTRUCTION_TOKENS,
    MAX_TOKENS,
    MAX_TRANSCRIPT_TOKENS,
    frame_cap,
)
from tts.models.qwen.speaker import Speaker
from tts.models.segments import Segment
from tts.text.languages import LANGUAGE_CODES

if TYPE_CHECKING:
    from tts.models.qwen.config import Config

LANGUAGES = {code: name for name, code in LANGUAGE_CODES.items() if name != "dutch"}
MAX_PREFIX = MAX_INSTRUCTION_TOKENS + 32  # The rest is for the control tokens.
MAX_BODY = MAX_TRANSCRIPT_TOKENS + MAX_TOKENS + 2 + MAX_CLIP_FRAMES + frame_cap(MAX_TOKENS)


@dataclass(frozen=True, eq=False)
class Layout:
    ids: NDArray[np.int64]  # [T, 1 + 16]. A position's input is the sum of its text and code embeddings.
    prefix: int  # The leading positions that depend only on the instructions, the language and the voice.
    speaker: Speaker

    @property
    def speaker_position(self) -> int:
        return self.prefix - 2


@dataclass(frozen=True)
class Template:
    config: "Config"
    role: Sequence[int]  # The tokens that open the assistant's turn.

    def lay_out(self, segment: Segment) -> Layout:
        config, talker, speaker = self.config, self.config.talker_config, Speaker.of(segment.voice)
        pad, silent = config.tts_pad_token_id, talker.codec_pad_id
        control_ids = self._language_ids(segment.conditioning.language, speaker)
        if speaker.preset != ABSENT or len(speaker.vector):
            control_ids.append(speaker.preset)
        prefix = [
            *((token,) for token in (*segment.conditioning.instructions, *self.role)),
            *((pad, control_id) for control_id in control_ids),
            (config.tts_bos_token_id, silent),
        ]
        body = [
            *((token, silent) for token in (*speaker.transcript, *segment.prompt.tokens, config.tts_eos_token_id)),
            (pad, talker.codec_bos_id),
            *((pad, *frame) for frame in speaker.frames.tolist()),
        ]
        return Layout(_padded([*prefix, *body]), len(prefix), speaker)

    def _language_ids(self, code: str, speaker: Speaker) -> list[int]:
        talker, language = self.config.talker_config, LANGUAGES.get(code)
        if language in (None, "chinese"):  # Two presets then speak their own dialects.
            name = next((name for name, preset in talker.spk_id.items() if preset == speaker.preset), "")
            language = talker.spk_is_dialect.get(name) or language
        if language not in talker.codec_language_id:
            return [talker.codec_nothink_id, talker.codec_think_bos_id, talker.codec_think_eos_id]
        chosen = talker.codec_language_id[language]
        return [talker.codec_think_id, talker.codec_think_bos_id, chosen, talker.codec_think_eos_id]


def _padded(positions: Iterable[Sequence[int]]) -> NDArray[np.int64]:
    return np.array([[*ids, *[ABSENT] * (1 + GROUPS - len(ids))] for ids in positions], np.int64)
