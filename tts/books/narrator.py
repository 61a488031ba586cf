"""Speaks a book's chapters, asking the model only for the segments that have no recording yet."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from queue import SimpleQueue

import numpy as np

from tts.books.migration import Migration
from tts.books.recordings import Recordings
from tts.engine.request import Outputs, RequestState
from tts.files import reading
from tts.models.fingerprints import sample_part
from tts.models.segments import Fingerprinted, Segment, SegmentOutput
from tts.synthesis.planning import Plan
from tts.synthesis.retries import has_failed, pieces_of_segment, run_with_retries
from tts.synthesis.synthesizer import Synthesizer
from tts.text.scan.tags import known_voice

AHEAD = 48  # segments that are planned before they are needed: more than the largest batch takes


@dataclass
class _Slot:
    segment: Segment
    key: str
    recording: SegmentOutput | None  # None: the model has been asked for it, for this slot or an earlier one
    is_asked: bool


class Narrator:
    """One job serves all the chapters, so that the batch stays full from one to the next."""

    def __init__(self, synthesizer: Synthesizer, plans: Sequence[Plan], recordings: Recordings) -> None:
        self._synthesizer, self._recordings = synthesizer, recordings
        self.spoken_seconds = self.reused_seconds = 0.0
        model, catalogue, request = synthesizer.model, synthesizer.library.catalogue, plans[0].request
        weights = model.fingerprint(synthesizer.runtime.network) if isinstance(model, Fingerprinted) else ""
        self._model = (model.name, weights, synthesizer.precision)
        self._model_in_old_keys = (model.name, sample_part(weights), synthesizer.precision)
        self._migration = Migration(recordings, model.name)
        self._key_prefix = f"{model.family}-"
        self._used_keys: set[str] = set()
        self._voice_files, self._voice_digests = catalogue.files(), dict[str, str]()
        self._own_voice = known_voice(str(request.voice_name or model.default_voice), self._voice_files) or ""
        self._planned = (segment for plan in plans for segment in _ended(plan))
        self._slots: deque[_Slot | None] = deque()  # None ends a chapter
        self._asked: SimpleQueue[Segment | None] = SimpleQueue()
        expected = sum(plan.expected_seconds for plan in plans)
        job = RequestState(iter(self._asked.get, None), request.speed, False, expected)
        self._spoken = run_with_retries(synthesizer.runtime.driver.run, job)

    def next_chapter(self, reached: Callable[[int], None]) -> Outputs:
        """One piece for each segment. `reached` is told how far into the chapter's text they are."""
        while slot := self._next_slot():
            piece = slot.recording or self._record(slot)
            seconds = len(piece.samples) / self._synthesizer.sample_rate
            self.spoken_seconds += seconds * slot.is_asked
            self.reused_seconds += seconds * (not slot.is_asked)
            reached(slot.segment.sentence.words[-1].end)
            yield replace(piece, segment=slot.segment)

    def prune(self, skipped: Iterable[Plan], only_own_family: bool) -> None:
        """Delete the recordings that neither the narrated chapters nor the `skipped` ones use."""
        keys = {self._key(self._model, _seeded_by_words(segment)) for plan in skipped for segment in plan}
        used = self._used_keys | {self._key_prefix + key for key in keys}
        self._recordings.prune(used, self._key_prefix if only_own_family else "")

    def close(self) -> None:
        self._spoken.close()
        self._asked.put(None)

    def _next_slot(self) -> _Slot | None:
        for segment in islice(self._planned, AHEAD - len(self._slots)):
            self._slots.append(self._slot_of(segment) if segment else None)
        return self._slots.popleft()

    def _slot_of(self, segment: Segment) -> _Slot:
        segment = _seeded_by_words(segment)
        key = self._key_prefix + self._key(self._model, segment)
        self._used_keys.add(key)
        recording = self._recordings.load(key)
        recording = recording or self._migration.adopt(segment, self._key(self._model_in_old_keys, segment), key)
        is_asked = not recording and not any(slot and slot.key == key for slot in self._slots)
        if is_asked:
            self._asked.put(segment)
        return _Slot(segment, key, recording, is_asked)

    def _key(self, model: tuple[str, str, str], segment: Segment) -> str:
        """Return the recording's key. Stored books depend on the exact text that is hashed, so it must not change."""
        prompt, conditioning = segment.prompt, segment.conditioning
        inputs = (
            f"({prompt.tokens!r}, {prompt.tail_steps!r}, {segment.seed!r}, {segment.temperature!r}, "
            f"Manner(instructions={conditioning.instructions!r}, language={conditioning.language!r}))"
        )
        return _digest(f"({model!r}, {self._voice_of(segment)!r}, {inputs})")

    def _voice_of(self, segment: Segment) -> str:
        """A clip is known by its file, since its encoding may differ in the last bits from one run to the next."""
        name = segment.sentence.voice or self._own_voice
        if name not in self._voice_digests and (path := self._voice_files.get(name)):
            with reading(path) as file:
                self._voice_digests[name] = hashlib.sha256(file.read()).hexdigest()
        return self._voice_digests.get(name, segment.voice.key)

    def _record(self, slot: _Slot) -> SegmentOutput:
        take = list(pieces_of_segment(next(self._spoken), self._spoken))
        recording = replace(take[-1], samples=np.concatenate([piece.samples for piece in take]))
        if not has_failed(slot.segment, take):
            recording = self._recordings.save(slot.key, recording)
        for later in self._slots:
            if later and later.key == slot.key:
                later.recording = recording
        return recording


def _seeded_by_words(segment: Segment) -> Segment:
    """Derive the noise from the words and not from their position, or one new sentence would change all that follow."""
    return replace(segment, seed=(segment.seed[0], int(_digest(repr((segment.sentence.spoken,)))[:12], 16) + 1))


def _ended(plan: Plan) -> Iterator[Segment | None]:
    yield from plan
    yield None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
