"""Plays samples on the machine's speakers."""

import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Self

from tts.audio.pcm import Resampler, Samples, silence, to_pcm16
from tts.errors import ShiftvoiceError

RATE = 48_000
PERIOD_MS = 50
BUFFER_SECONDS = 2.0  # Generation may run this far ahead of playback.
TAIL_SECONDS = 0.4  # This much silence flushes the last word through the device's own buffers.
STALL_SECONDS = 10.0


class Speakers:
    """The default output device. miniaudio runs one playback thread, which stops when the `with` block ends.

    Open it before the model is loaded, so that a missing device is reported immediately.
    """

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
        """Play the chunks and yield each one. The iterator ends when playback has finished."""
        resampler = Resampler(rate, RATE)
        next(callback := self._device_callback())
        for index, samples in enumerate(chunks):
            if not index:
                self._device.start(callback)
            self._enqueue(resampler.push(samples), BUFFER_SECONDS)
            yield samples
        self._enqueue(resampler.push(silence(TAIL_SECONDS, rate), last=True), 0)

    def _enqueue(self, samples: Samples, max_buffered_seconds: float) -> None:
        """Append samples to the buffer, and block while it holds more than `max_buffered_seconds`."""
        with self._consumed:
            self._buffer += to_pcm16(samples)
            while len(self._buffer) > 2 * RATE * max_buffered_seconds:
                if not self._consumed.wait(STALL_SECONDS):
                    raise ShiftvoiceError("The sound device stopped playing. Check that it is still connected.")

    def _device_callback(self) -> Generator[bytes, int, None]:
        """Yield the number of frames that the playback thread asks for. It fills any shortfall with silence."""
        frames = yield b""
        while True:
            with self._consumed:
                pcm = bytes(self._buffer[: 2 * frames])
                del self._buffer[: 2 * frames]
                self._consumed.notify()
            frames = yield pcm
