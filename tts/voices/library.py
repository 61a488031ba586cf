"""Encodes voices for a model and caches them, and makes new voices from clips."""

import logging
import os
import re
import secrets
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cached

from tts.audio.clips import MAX_SECONDS, Clip, read_clip
from tts.audio.level import active_rms
from tts.audio.pcm import Resampler
from tts.errors import DesignError, InputError, ShiftvoiceError
from tts.files import explain_write_errors, reading
from tts.models.base import CLONING, Model
from tts.models.fingerprints import sample_part
from tts.models.registry import PREFERRED_MODEL
from tts.models.segments import EncodedVoice
from tts.text.characters import one_line
from tts.voices import saved
from tts.voices.catalogue import EXPORT_SUFFIX, Catalogue, voice_files
from tts.voices.manifests import Voice, manifests

log = logging.getLogger(__name__)

MAX_ENCODED_BYTES = 256 * 2**20  # A 10 s voice takes 6 MB, or 24 MB for a 24-layer model.
MAX_UNSAVED_CLONES = 100  # Each takes at most 6 MB. The least recently used is evicted.
UNSAVED_PREFIX = "clone-"
NAME = re.compile(r"\w[\w.-]{0,59}")
MAX_TRANSCRIPT_CHARS = 2000
NO_CONSENT = "Cloning needs the speaker's consent. Confirm that you have it."


class UnsavedClones:
    """The clips of the clones that exist only in memory. The models of a family share one. It is thread-safe."""

    def __init__(self) -> None:
        self.clips: LRUCache[str, Clip] = LRUCache(MAX_UNSAVED_CLONES)
        self._lock = threading.Lock()

    def add(self, clip: Clip) -> str:
        """Keep the clip, and return a name for it that cannot be guessed."""
        name = UNSAVED_PREFIX + secrets.token_hex(16)
        with self._lock:
            self.clips[name] = clip
        return name

    def get(self, name: str) -> Clip | None:
        with self._lock:
            return self.clips.get(name)

    def remove(self, name: str) -> None:
        with self._lock:
            self.clips.pop(name, None)


class VoiceLibrary:
    """One model's voices. It is thread-safe.

    Args:
        catalogue: The model, and the folder of the user's voices.
        network: Returns the model's current weights.
        precision: The precision of those weights.
        design: Returns a clip of a voice, given its description. A model with `designed_presets` needs this.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        network: Callable[[], Any],
        precision: str,
        design: Callable[[str], Clip] | None = None,
    ) -> None:
        self.catalogue, self._model, self._network, self._precision = catalogue, catalogue.model, network, precision
        self._encode = partial(_encode_serially, threading.Lock())
        self._encoded: LRUCache[Hashable, EncodedVoice] = LRUCache(MAX_ENCODED_BYTES, _size)
        self._encoded_changed = threading.Condition()
        remember = cached(self._encoded, lambda key, _: key, condition=self._encoded_changed)
        self._cached = remember(self._encode)
        self._design, self._designing = design, threading.Lock()
        self._designed: dict[str, EncodedVoice | DesignError] = {}
        self.unsaved_clones = UnsavedClones()

    def cloning_error(self) -> str | None:
        """Return why this model cannot clone, or None if it can."""
        if self._model.capabilities.supports_cloning:
            return self._model.cloning_error(self._network())
        return f"The {self._model.family} model has fixed voices and cannot clone. Use the model `{PREFERRED_MODEL}`."

    def encoded(self, name: object) -> EncodedVoice:
        """Return the named voice in the model's form. Raise `InputError` if it is unknown or cannot be encoded."""
        if not isinstance(name, str):
            raise self.catalogue.unknown_voice_error(name)
        if (clip := self.unsaved_clones.get(name)) is not None:
            return self._cached(name, lambda: self._encode_clip(clip))
        if self._model.capabilities.supports_cloning and (file := self.catalogue.files().get(name)):
            try:
                with reading(file):  # safetensors would report a file that we may not read as missing.
                    stat = file.stat()
                return self._cached((file, stat.st_mtime_ns, stat.st_size), lambda: self._encode_file(file))
            except InputError as error:
                raise InputError(str(error).replace(file.stem, name)) from error
        if name in self._model.designed_presets:
            return self._designed_preset(name)
        if name in self._model.preset_names():
            return self._cached(name, lambda: self._model.encode_preset(self._network(), name))
        if name.startswith(UNSAVED_PREFIX):
            cause = "That cloned voice has expired, or was made for another model"
            raise InputError(f"{cause}. Clone the clip again.", "voice")
        raise self.catalogue.unknown_voice_error(name)

    def clone(
        self, source: bytes | Path, name: str | None = None, transcript: str | None = None, overwrite: bool = False
    ) -> Voice:
        """Clone a clip. With a name, the voice is saved. Without one, it is kept in memory and never listed."""
        if name is not None:
            check_can_save(self.catalogue.folder, name, overwrite)
        if reason := self.cloning_error():
            raise InputError(reason)
        clip = _with_transcript(read_clip(source, self._model.sample_rate), transcript)
        check_transcript(self._model, clip.transcript)  # Otherwise an unusable clip would be kept.
        if name is None:
            voice = self.keep(clip)
            self.encoded(voice.name)
            return voice
        self._save(name, self._with_state(clip, self._encode(name, lambda: self._encode_clip(clip))), overwrite)
        return self.catalogue.own_voice(name, clip.commercial, clip.notice)

    def check_can_keep(self, name: str | None, overwrite: bool = False) -> None:
        """Raise `InputError` if `keep` would be of no use.

        A saved voice may be for any model, and an unsaved one only for this family.
        """
        if name is not None:
            check_can_save(self.catalogue.folder, name, overwrite)
        elif self._model.variant_for(CLONING) is None and (reason := self.cloning_error()):
            raise InputError(reason)

    def keep(self, clip: Clip, name: str | None = None, overwrite: bool = False) -> Voice:
        """Store a clip as `clone` does, but leave it to be encoded by the first model that speaks with it."""
        if name is None:
            name = self.unsaved_clones.add(clip)
        else:
            check_can_save(self.catalogue.folder, name, overwrite)
            self._save(name, saved.SavedVoice.of(clip), overwrite)
        return self.catalogue.own_voice(name, clip.commercial, clip.notice)

    def forget(self, name: str) -> None:
        """Delete the encoded state of an unsaved clone. Ignore any other name."""
        if name.startswith(UNSAVED_PREFIX):
            with self._encoded_changed:
                self._encoded.pop(name, None)

    def _designed_preset(self, name: str) -> EncodedVoice:
        with self._designing:
            if name not in self._designed:
                try:
                    self._designed[name] = self._read_or_design(name)
                except DesignError as error:  # The seeds are fixed, so another attempt would fail in the same way.
                    self._designed[name] = error
            if isinstance(voice := self._designed[name], DesignError):
                raise DesignError(*voice.args)
            return voice

    def _read_or_design(self, name: str) -> EncodedVoice:
        """Return a designed preset. It is kept in a hidden file, since another device would design another speaker."""
        model = self._model
        stem = f".{name}-{model.family}-{self._network().checkpoint_id[:16]}"
        file = self.catalogue.folder / (stem + saved.SUFFIX)
        if os.path.exists(file):  # noqa: PTH110 (Path.exists raises if the folder may not be read)
            try:
                stored = saved.read_voice(file)
            except InputError as error:
                fix = f"Delete {file.name} from the voices folder to design it again."
                raise InputError(f"The stored voice {name!r} cannot be read. {fix}", "voice") from error
            if stored.encoded_by == self._encoder():
                return self._encode_file(file)
            clip = Clip(stored.clip, stored.sample_rate, transcript=stored.transcript, commercial=stored.commercial)
        else:
            assert self._design is not None
            log.warning("Designing the voice %r of %s. This happens only once.", name, model.family)
            clip = self._design(model.designed_presets[name])
            # Where it is optional, a transcript would make every sentence slower to start.
            clip = clip if model.capabilities.needs_transcript else replace(clip, transcript="")
        voice = self._encode(name, lambda: self._encode_clip(clip))
        try:  # A book's recordings depend on the exact encoding, so that is stored too.
            self._save(stem, self._with_state(clip, voice), overwrite=True)
        except ShiftvoiceError as error:
            log.warning("The voice %r could not be stored for the next start. %s", name, error)
        return voice

    def _with_state(self, clip: Clip, voice: EncodedVoice) -> saved.SavedVoice:
        assert voice.state is not None
        return replace(saved.SavedVoice.of(clip), state=voice.state, encoded_by=self._encoder())

    def _save(self, name: str, voice: saved.SavedVoice, overwrite: bool) -> None:
        with explain_write_errors(folder := self.catalogue.folder):
            folder.mkdir(parents=True, exist_ok=True)
        saved.write_voice(folder / (name + saved.SUFFIX), voice, overwrite)

    def _encoder(self, as_in_version_0_1: bool = False) -> str:
        """Return the `encoded_by` of a voice that these weights encoded."""
        weights = self._model.fingerprint(self._network())
        return f"{self._model.family} {sample_part(weights) if as_in_version_0_1 else weights} {self._precision}"

    def _encode_clip(self, clip: Clip) -> EncodedVoice:
        if reason := self.cloning_error():
            raise InputError(reason)
        check_transcript(self._model, clip.transcript)
        samples = Resampler(clip.sample_rate, self._model.sample_rate).push(clip.samples, last=True)
        return self._model.encode_clip(self._network(), samples, clip.transcript)

    def _encode_file(self, file: Path) -> EncodedVoice:
        model = self._model
        if file.suffix.lower() == EXPORT_SUFFIX:
            return model.encode_export(self._network(), file)
        if file.suffix.lower() != saved.SUFFIX:
            try:
                clip = read_clip(file, model.sample_rate)
            except InputError as error:
                raise InputError(f"The voice {file.name} cannot be used. {error}") from error
            if clip.notice:
                log.warning("%s: %s", file.name, clip.notice)
            return self._encode_clip(clip)
        voice = saved.read_voice(file)
        reason = self.cloning_error()
        # Version 0.1's fingerprint cannot prove that the weights are the same, so it counts only as a last resort.
        if voice.encoded_by in (self._encoder(), self._encoder(as_in_version_0_1=bool(reason))):
            return EncodedVoice.of(voice.state, active_rms(voice.clip, voice.sample_rate))
        if reason:
            raise InputError(
                f"The voice {file.stem!r} was saved with other weights, and must be encoded again. {reason}"
            )
        return self._encode_clip(Clip(voice.clip, voice.sample_rate, transcript=voice.transcript))


def _encode_serially(lock: threading.Lock, _key: Hashable, encode: Callable[[], EncodedVoice]) -> EncodedVoice:
    from tts.backends.cpu.threads import one_thread

    with lock, one_thread():  # Running speech keeps the other cores.
        return encode()


def _size(voice: EncodedVoice) -> int:
    return 1 if voice.state is None else voice.state.nbytes


def _with_transcript(clip: Clip, transcript: object) -> Clip:
    if transcript is None:
        return clip
    if not isinstance(transcript, str) or len(transcript) > MAX_TRANSCRIPT_CHARS:
        raise InputError(f"The transcript must be the clip's words, in at most {MAX_TRANSCRIPT_CHARS:,} characters.")
    if clip.notice and transcript.strip():
        return replace(clip, notice=f"{clip.notice} The transcript no longer fits it, and is left out.")
    return replace(clip, transcript=one_line(transcript))


def check_transcript(model: Model, transcript: str | None) -> None:
    """Raise `InputError` if the model needs a clip's transcript, and there is none."""
    if model.capabilities.needs_transcript and not (transcript or "").strip():
        cause = f"The {model.family} model needs a transcript of the voice's clip"
        fix = f"Clone a clip of at most {MAX_SECONDS} seconds, and give its exact words as the transcript"
        raise InputError(f"{cause}. {fix}.", "transcript")


def check_can_save(folder: Path, name: str, overwrite: bool) -> None:
    """Raise `InputError` if the name is invalid, or if saving would replace or hide a voice without permission."""
    check_name(name)
    if not overwrite and name in voice_files(folder):
        fix = "Choose another name, or replace it with --force (in Python, overwrite=True)."
        raise InputError(f"The voice {name!r} already exists. {fix}", "name")


def check_name(name: str) -> None:
    if not NAME.fullmatch(name) or name.startswith(UNSAVED_PREFIX):
        raise InputError(f"{name!r} cannot name a voice. Use up to 60 letters, digits, dots, dashes and underscores.")
    if name in manifests():
        raise InputError(f"{name!r} is a built-in voice. Choose another name.")
