import io
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from audio_signals import RATE, pitch_of, tone

from tts.audio.clips import MAX_BYTES, read_clip
from tts.audio.encode import Encoder
from tts.audio.pcm import silence
from tts.errors import InputError


def by_soundfile(samples, rate=RATE, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, subtype=subtype)
    return file.getvalue()


def by_ffmpeg(samples, rate, container, codec, live=False):
    file = io.BytesIO()
    with av.open(SimpleNamespace(write=file.write) if live else file, "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def assert_is_the_tone(clip, seconds=1.5):
    assert (clip.sample_rate, clip.notice, clip.samples.dtype, clip.samples.ndim) == (RATE, None, np.float32, 1)
    assert len(clip.samples) / RATE == pytest.approx(seconds, abs=0.06)
    assert pitch_of(clip.samples) == pytest.approx(220, abs=2)
    assert clip.samples.std() == pytest.approx(0.3 / 2**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("format", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_16", 48_000, 2),
        ("WAV", "PCM_16", 16_000, 1),
        ("WAV", "PCM_16", 16_000, 12),
        ("WAV", "PCM_U8", 8_000, 1),
        ("WAV", "ULAW", 8_000, 1),
        ("WAV", "PCM_24", 96_000, 1),
        ("WAVEX", "PCM_32", 44_100, 6),
        ("WAV", "FLOAT", 22_050, 3),
        ("WAV", "DOUBLE", 24_000, 1),
        ("MP3", None, 44_100, 2),
        ("FLAC", "PCM_24", 32_000, 8),
        ("OGG", "VORBIS", 22_050, 8),
        ("OGG", "OPUS", 48_000, 2),
    ],
)
def test_any_depth_rate_and_channels_decode(format, subtype, rate, channels):
    data = by_soundfile(np.tile(tone(1.5, rate)[:, None], channels), rate, format, subtype)
    assert_is_the_tone(read_clip(data, RATE))


@pytest.mark.parametrize(
    ("container", "codec", "live"), [("ipod", "aac", False), ("webm", "libopus", False), ("webm", "libopus", True)]
)
def test_phone_and_browser_recordings(container, codec, live):
    data = by_ffmpeg(tone(1.5, 48_000), 48_000, container, codec, live)
    with av.open(io.BytesIO(data)) as recording:
        assert (recording.duration is None) == live
    assert_is_the_tone(read_clip(data, RATE))


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (0, 0, 1, 0, 0, 0)])
def test_downmix_handles_inverted_and_empty_channels(gains):
    assert_is_the_tone(read_clip(by_soundfile(np.outer(tone(1.5), gains)), RATE))


def test_format_is_detected_from_content(tmp_path):
    (tmp_path / "clip.mp3").write_bytes(by_soundfile(tone(1)))
    assert_is_the_tone(read_clip(tmp_path / "clip.mp3", RATE), seconds=1)


def test_long_clip_is_trimmed_while_decoding():
    samples = tone(180, 8_000)
    samples[32 * 8_000 :] = np.nan
    clip = read_clip(by_soundfile(samples, 8_000, subtype="FLOAT"), RATE)
    assert len(clip.samples) == 30 * RATE
    assert "trimmed" in clip.notice
    assert read_clip(by_soundfile(tone(30, 8_000), 8_000), RATE).notice is None


def test_joined_recordings_may_change_rate():
    encoders = [Encoder("mp3", RATE, rate) for rate in (44_100, 22_050)]
    clip = read_clip(b"".join(encoder.encode(tone(2)) + encoder.finish() for encoder in encoders), RATE)
    assert len(clip.samples) / RATE == pytest.approx(4, abs=0.2)
    assert pitch_of(clip.samples[-RATE:]) == pytest.approx(220, abs=2)


def test_truncated_file_is_partly_decoded():
    data = by_soundfile(tone(4), format="FLAC")
    assert len(read_clip(data[: len(data) // 2], RATE).samples) / RATE == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: by_soundfile(tone(0.2)), r"too short: 0\.2 s"),
        (lambda: by_soundfile(silence(2, RATE)), "silent"),
        (lambda: by_soundfile(silence(2, RATE) + 0.1), "silent"),
        (lambda: by_soundfile(np.append(tone(2), np.nan), subtype="FLOAT"), "NaN"),
        (lambda: by_soundfile(np.append(tone(2), np.inf), subtype="FLOAT"), "NaN"),
        (lambda: by_soundfile(tone(2), rate=1), "sample rate"),
        (lambda: by_soundfile(tone(2), format="AU"), "not audio"),
        (lambda: b"This is a text file named .wav\n" * 50, "not audio"),
        (lambda: b"", "not audio"),
        (lambda: bytes(MAX_BYTES + 1), "50 MB"),
    ],
)
def test_unusable_clip_error_names_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        read_clip(make(), RATE)


def test_unreadable_path_error_names_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav does not exist"):
        read_clip(tmp_path / "gone.wav", RATE)
    with pytest.raises(InputError, match="Cannot read"):
        read_clip(tmp_path, RATE)


@pytest.mark.parametrize(
    "listing",
    [
        b"ffconcat version 1.0\nfile other.mp3\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_references_to_other_files_are_not_followed(tmp_path, monkeypatch, listing):
    (tmp_path / "other.mp3").write_bytes(by_soundfile(tone(2), format="MP3"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not audio"):
        read_clip(listing, RATE)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "MP3"])
def test_damaged_header_never_crashes(format):
    whole = np.frombuffer(by_soundfile(tone(1.5, 8_000), 8_000, format), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(25):
        damaged = whole.copy()
        damaged[random.integers(0, 64, 2)] = random.integers(0, 256, 2)
        try:
            samples = read_clip(damaged.tobytes(), RATE).samples
        except InputError:
            continue
        assert RATE <= len(samples) <= 30 * RATE and np.abs(samples).max() <= 1
