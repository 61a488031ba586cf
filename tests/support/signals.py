import io

import numpy as np
import soundfile


def hum(seconds, rate=24_000, pitch=140):
    """Something like a voice: harmonics that swell and fade."""
    time = np.arange(round(seconds * rate)) / rate
    wave = sum(np.sin(2 * np.pi * pitch * harmonic * time) / harmonic for harmonic in range(1, 12))
    return (0.1 * wave * (1.2 + np.sin(9 * time))).astype(np.float32)


def as_file(samples, rate=24_000, format="WAV"):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=format)
    return buffer.getvalue()


def snr(got, expected):
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    assert got.shape == expected.shape
    return 10 * np.log10(np.square(expected).sum() / max(np.square(got - expected).sum(), 1e-30))


def from_pcm(data):
    return np.frombuffer(data, "<i2") / 32767


def decode(data):
    """Any container's samples and rate."""
    import av

    with av.open(io.BytesIO(data)) as container:
        frames = list(container.decode(audio=0))
    to_float = av.AudioResampler(format="flt")
    return np.concatenate([part.to_ndarray()[0] for frame in frames for part in to_float.resample(frame)]), frames[
        0
    ].rate
