"""Speaks a book's chapters, asking the model only for the segments that have no recording yet."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from queue import SimpleQueue

from tts.books.migration import Migration
from tts.books.recordings import Recording, Recordings
from tts.books.takes import best_takes, new_takes, next_recording
from tts.books.verification import BATCH_SIZE, Verifier
from tts.engine.request import Outputs, Priority, RequestState
from tts.errors import InputError, SynthesisError
from tts.files import reading
from tts.models.fingerprints import sample_part
from tts.models.segments import Segment
from tts.synthesis.planning import Plan
from tts.synthesis.retries import has_failed, run_with_retries
from tts.synthesis.synthesizer import Synthesizer
from tts.text import Sentence
from tts.text.scan.tags import known_voice

PLAN_AHEAD_SEGMENTS = 48  # This is more than the largest batch takes.


@dataclass
class _Entry:
    segment: Segment
    key: str
    recording: Recording | None  # None if it has been requested from the model, for this entry or an earlier one.
    is_requested: bool


class Narrator:
    """Narrates all chapters as one engine request, so that the batch stays full across chapter boundaries."""

    def __init__(
        self, synthesizer: Synthesizer, plans: Sequence[Plan], recordings: Recordings, verifier: Verifier | None
    ) -> None:
        self._synthesizer, self._recordings, self._verifier = synthesizer, recordings, verifier
        self.spoken_seconds = self.reused_seconds = 0.0
        self.retaken = 0  # The segments whose take the verifier has replaced.
        self._retaken_keys: set[str] = set()  # Recordings that this run has replaced, until they are counted as new.
        model, catalogue, request = synthesizer.model, synthesizer.library.catalogue, plans[0].request
        weights = model.fingerprint(synthesizer.runtime.network)
        self._model = (model.name, weights, synthesizer.precision)
        self._model_in_old_keys = (model.name, sample_part(weights), synthesizer.precision)
        self._migration = Migration(recordings, model.name)
        self._key_prefix = f"{model.family}-"
        self._used_keys: set[str] = set()
        self._voice_files, self._voice_digests = catalogue.files(), dict[str, str]()
        self._own_voice = known_voice(str(request.voice_name or model.default_voice), self._voice_files) or ""
        self._planned = (segment for plan in plans for segment in chain(plan, [None]))
        self._entries: deque[_Entry | None] = deque()  # None marks the end of a chapter.
        self._requested: SimpleQueue[Segment | None] = SimpleQueue()
        state = RequestState(iter(self._requested.get, None), request.speed, Priority.BATCH)
        self._outputs = run_with_retries(synthesizer.runtime.driver.run, state)

    def retake(self, segments: Iterable[Segment]) -> None:
        """Replace the recordings of these segments with new takes. Call this before `next_chapter`."""
        keyed = dict(map(self._keyed, segments))
        if not all(segment.temperature for segment in keyed.values()):
            raise InputError("At temperature 0, every take is the same. Raise the temperature, or reword the sentence.")
        numbers = [old.retakes + 1 if (old := self._recordings.load(key)) else 1 for key in keyed]
        takes = new_takes(self._synthesizer, list(zip(keyed.values(), numbers, strict=True)))
        for (key, segment), take in zip(keyed.items(), takes, strict=True):
            if has_failed(segment, [take]):
                raise SynthesisError(f"The new take of {segment.sentence.written!r:.80} failed. Reword that sentence.")
            self._recordings.save(key, replace(take, is_chosen=True))
        self._retaken_keys.update(keyed)

    def next_chapter(self, reached: Callable[[Sentence, str], None]) -> Outputs:
        """Yield one output for each segment of the next chapter. `reached` gets its words, and its fault or ""."""
        while entry := self._next_entry():
            output = entry.recording or self._record(entry)
            seconds = len(output.samples) / self._synthesizer.sample_rate
            is_new = entry.is_requested or entry.key in self._retaken_keys
            self._retaken_keys.discard(entry.key)
            self.spoken_seconds += seconds * is_new
            self.reused_seconds += seconds * (not is_new)
            reached(entry.segment.sentence, output.fault if self._verifier else "")
            yield replace(output, segment=entry.segment)

    def prune(self, skipped: Iterable[Plan], only_own_family: bool) -> None:
        """Delete the recordings that neither the narrated chapters nor the `skipped` ones use."""
        used = self._used_keys | {self._keyed(segment)[0] for plan in skipped for segment in plan}
        self._recordings.prune(used, self._key_prefix if only_own_family else "")

    def close(self) -> None:
        self._outputs.close()
        self._requested.put(None)

    def _next_entry(self) -> _Entry | None:
        for segment in islice(self._planned, PLAN_AHEAD_SEGMENTS - len(self._entries)):
            self._entries.append(self._entry_for(segment) if segment else None)
        first, verifier = self._entries[0], self._verifier
        if verifier and first and (not first.recording or first.recording.checked_by != verifier.name):
            self._verify(verifier, list(filter(None, islice(self._entries, BATCH_SIZE))))
        return self._entries.popleft()

    def _verify(self, verifier: Verifier, entries: list[_Entry]) -> None:
        """Give the entries their best takes. The verdicts are stored, so that no recording is checked twice."""
        recorded = {entry.key: (entry, entry.recording or self._record(entry)) for entry in entries}
        unchecked, firsts = zip(
            *(pair for pair in recorded.values() if pair[1].checked_by != verifier.name), strict=True
        )
        bests = best_takes(self._synthesizer, verifier, [entry.segment for entry in unchecked], firsts)
        for entry, first, best in zip(unchecked, firsts, bests, strict=True):
            if best.samples is not first.samples:
                self.retaken += 1
                self._retaken_keys.add(entry.key)
            self._keep(entry, best)

    def _keyed(self, segment: Segment) -> tuple[str, Segment]:
        """Return the key of the segment's recording, and the segment as a book generates it."""
        segment = replace(_seeded_by_words(segment), trims_silence=False)  # A recording may be reused anywhere.
        return self._key_prefix + self._key(self._model, segment), segment

    def _entry_for(self, segment: Segment) -> _Entry:
        key, segment = self._keyed(segment)
        self._used_keys.add(key)
        recording = self._recordings.load(key)
        recording = recording or self._migration.adopt(segment, self._key(self._model_in_old_keys, segment), key)
        is_requested = not recording and not any(entry and entry.key == key for entry in self._entries)
        if is_requested:
            self._requested.put(segment)
        return _Entry(segment, key, recording, is_requested)

    def _key(self, model: tuple[str, str, str], segment: Segment) -> str:
        """Return the recording's key. Stored books depend on the exact text that is hashed, so it must not change."""
        prompt, conditioning = segment.prompt, segment.conditioning
        inputs = (
            f"({prompt.tokens!r}, {prompt.tail_steps!r}, {segment.seed!r}, {segment.temperature!r}, "
            f"Manner(instructions={conditioning.instructions!r}, language={conditioning.language!r}))"
        )
        return _digest(f"({model!r}, {self._voice_of(segment)!r}, {inputs})")

    def _voice_of(self, segment: Segment) -> str:
        """Identify a clone by its file, because its encoding may differ in the last bits between runs."""
        name = segment.sentence.voice or self._own_voice
        if name not in self._voice_digests and (path := self._voice_files.get(name)):
            with reading(path) as file:
                self._voice_digests[name] = hashlib.sha256(file.read()).hexdigest()
        return self._voice_digests.get(name, segment.voice.key)

    def _record(self, entry: _Entry) -> Recording:
        return self._keep(entry, next_recording(self._outputs))

    def _keep(self, entry: _Entry, recording: Recording) -> Recording:
        """Store the recording unless it has failed, and give it to every planned entry with the same key."""
        if not has_failed(entry.segment, [recording]):
            recording = self._recordings.save(entry.key, recording)
        for later in self._entries:
            if later and later.key == entry.key:
                later.recording = recording
        return recording


def _seeded_by_words(segment: Segment) -> Segment:
    """Derive the noise from the words and not from their position, or one new sentence would change all that follow."""
    return replace(segment, seed=(segment.seed[0], int(_digest(repr((segment.sentence.spoken,)))[:12], 16) + 1))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
