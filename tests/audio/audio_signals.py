"""Synthetic signals and independent decoding for the audio tests."""

import io

import av
import numpy as np

RATE = 24_000


def tone(seconds, rate=RATE, pitch=220.0, peak=0.3):
    return (peak * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def syllables(seconds, rms=0.05):
    """A voiced sound that swells four times a second."""
    swell = np.abs(tone(seconds, pitch=2, peak=1))
    voice = swell * (tone(seconds, pitch=150) + tone(seconds, pitch=450, peak=0.15))
    return voice * np.float32(rms / voice.std())


def cut_at_random(samples, seed):
    """Pieces of every kind: long, empty and one sample."""
    cuts = np.random.default_rng(seed).integers(0, len(samples) + 1, 12)
    return np.split(samples, np.sort([*cuts, cuts[0], cuts[1] + 1]))


def pitch_of(samples, rate=RATE):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)))).argmax() * rate / len(samples)


def decibels(ratio):
    return 20 * np.log10(ratio)


def decode(data, format, rate):
    """The samples in `data` and their rate. Only the headerless formats are told `rate`."""
    raw = {"pcm": "s16le", "mulaw": "mulaw", "alaw": "alaw"}.get(format)
    with av.open(io.BytesIO(data), format=raw, options={"sample_rate": str(rate)} if raw else {}) as container:
        to_float = av.AudioResampler(format="flt")
        frames = [out for frame in container.decode(audio=0) for out in to_float.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate
