"""Plays samples on the machine's speakers."""

import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Self

from tts.audio.pcm import Resampler, Samples, silence, to_pcm16
from tts.errors import ShiftvoiceError

RATE = 48_000
PERIOD_MS = 50
BUFFER_SECONDS = 2.0  # taken from the speech before it is played
TAIL_SECONDS = 0.4  # of silence, which pushes the last word through the device's own buffers
STALL_SECONDS = 10.0


class Speakers:
    """The default output device. It can be opened before the model is, so a machine without sound says so at once."""

    def __init__(self) -> None:
        import miniaudio

        backends = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]
        try:
            self._device = miniaudio.PlaybackDevice(
                nchannels=1, sample_rate=RATE, buffersize_msec=PERIOD_MS, backends=backends, app_name="Shiftvoice"
            )
        except miniaudio.MiniaudioError as error:
            raise ShiftvoiceError("No sound device was found. Leave out --play, and open the file instead.") from error
        self._buffer, self._consumed = bytearray(), threading.Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._device.close()

    def play(self, chunks: Iterable[Samples], rate: int) -> Iterator[Samples]:
        """Plays what passes, and ends when all of it has been heard."""
        resampler = Resampler(rate, RATE)
        next(callback := self._device_callback())
        for index, samples in enumerate(chunks):
            if not index:
                self._device.start(callback)
            self._enqueue(resampler.push(samples), BUFFER_SECONDS)
            yield samples
        self._enqueue(resampler.push(silence(TAIL_SECONDS, rate), last=True), 0)

    def _enqueue(self, samples: Samples, max_buffered_seconds: float) -> None:
        with self._consumed:
            self._buffer += to_pcm16(samples)
            while len(self._buffer) > 2 * RATE * max_buffered_seconds:
                if not self._consumed.wait(STALL_SECONDS):
                    raise ShiftvoiceError("The sound device stopped playing. Check that it is still connected.")

    def _device_callback(self) -> Generator[bytes, int, None]:
        """The device's thread sends the frames that it wants. Where it gets fewer, it plays silence."""
        frames = yield b""
        while True:
            with self._consumed:
                pcm = bytes(self._buffer[: 2 * frames])
                del self._buffer[: 2 * frames]
                self._consumed.notify()
            frames = yield pcm
