import inspect
import io
import os
import sys
import tracemalloc
import wave
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_signals import RATE, cut_at_random, decode, pitch_of, tone

from tts.audio import encode
from tts.audio.encode import Encoder, save
from tts.audio.formats import FORMATS, check_output, format_of
from tts.audio.pcm import silence, to_pcm16
from tts.errors import InputError, ShiftvoiceError

# The last sound has its own pitch, so that a lost tail shows.
SPEECH = np.concatenate([tone(0.5), tone(0.05, pitch=1000)])


def streamed(chunks, format, rate=None):
    encoder = Encoder(format, RATE, rate)
    return b"".join(map(encoder.encode, chunks)) + encoder.finish()


def test_pcm_is_clipped_rounded_and_little_endian():
    samples = np.array([0, 1, -1, 7, -np.inf, 0.6 / 32767, np.nan], np.float32)
    assert np.frombuffer(to_pcm16(samples), "<i2").tolist() == [0, 32767, -32767, 32767, -32767, 1, 0]


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000])
@pytest.mark.parametrize("format", FORMATS)
def test_formats_keep_pitch_length_and_tail(tmp_path, format, rate, saved):
    chunks = cut_at_random(SPEECH, seed=rate)
    path = tmp_path / f"out{FORMATS[format].suffixes[0]}"
    if saved:
        save(chunks, path, RATE, sample_rate=rate)
    samples, decoded_rate = decode(path.read_bytes() if saved else streamed(chunks, format, rate), format, rate)

    assert decoded_rate == (48_000 if format == "opus" else rate)
    padded = format in ("aac", "m4a") or (format == "mp3" and not saved)  # These do not record the codec's padding.
    assert -0.001 < len(samples) / decoded_rate - 0.55 < (2304 / rate if padded else 0.001)
    assert pitch_of(samples, decoded_rate) == pytest.approx(220, abs=3)
    end = np.flatnonzero(np.abs(samples) > 0.15)[-1]
    assert pitch_of(samples[end - decoded_rate // 25 : end], decoded_rate) == pytest.approx(1000, abs=30)


@pytest.mark.parametrize("rate", [None, 16_000])
def test_streamed_wav_is_header_then_pcm(rate):
    wav = streamed(cut_at_random(SPEECH, 1), "wav", rate)
    assert wav[44:] == streamed([SPEECH], "pcm", rate)
    assert wav[4:8] == wav[40:44] == b"\xff" * 4
    with wave.open(io.BytesIO(Encoder("wav", RATE, rate).encode(SPEECH[:1]))) as header:
        assert header.getparams()[:3] == (1, 2, rate or RATE)


@pytest.mark.parametrize(("format", "seconds"), [("mp3", 0.1), ("opus", 0.06), ("aac", 0.1), ("flac", 0.04)])
def test_stream_is_playable_early(format, seconds):
    samples, _ = decode(Encoder(format, RATE).encode(tone(seconds)), format, RATE)
    assert len(samples) > 0


def test_mulaw_and_alaw_are_headerless_8khz():
    assert streamed([silence(1, RATE)], "mulaw") == b"\xff" * 8000
    assert streamed([silence(1, RATE)], "alaw") == b"\xd5" * 8000


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".opus"])
def test_saved_header_has_true_length(tmp_path, suffix):
    save(cut_at_random(SPEECH, 2), tmp_path / f"out{suffix}", RATE)
    assert soundfile.info(tmp_path / f"out{suffix}").duration == pytest.approx(0.55, abs=1e-4)
    assert len(soundfile.read(tmp_path / f"out{suffix}")[0]) == len(SPEECH)
    if suffix == ".wav":
        with wave.open(str(tmp_path / "out.wav")) as wav:
            assert wav.getnframes() == len(SPEECH)


@pytest.mark.parametrize("length", [0, 1, 513])
@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "m4a", "flac"])
def test_tiny_audio_still_decodes(tmp_path, format, length):
    save([SPEECH[:length]], tmp_path / "out", RATE, format)
    for data in (streamed([SPEECH[:length]], format), (tmp_path / "out").read_bytes()):
        samples, rate = decode(data, format, RATE)
        assert length / RATE <= len(samples) / rate < 0.25


@pytest.mark.parametrize("format", ["wav", "flac"])
def test_save_does_not_buffer_audio(tmp_path, format):
    second = np.random.default_rng(0).uniform(-1, 1, RATE).astype(np.float32)
    tracemalloc.start()
    save([second] * 100, tmp_path / "out", RATE, format)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "out").stat().st_size / 4


def test_wav_over_4_gb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(encode, "MAX_WAV_BYTES", 3 * len(SPEECH))
    with pytest.raises(InputError, match=r"4 GB.*flac"):
        save([SPEECH, SPEECH], tmp_path / "out.wav", RATE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", FORMATS)
def test_interrupted_save_leaves_no_file(tmp_path, format):
    def chunks():
        yield SPEECH
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        save(chunks(), tmp_path / "out", RATE, format)
    assert not list(tmp_path.iterdir())


def interrupt_call(number, action):
    """Run `action`, raising KeyboardInterrupt on entry to the `number`th audio function that it calls.

    Returns:
        False if `action` made fewer calls than that.
    """
    calls = count()

    def profile(frame, event, _):
        is_audio = frame.f_globals.get("__name__", "").startswith("tts.audio")
        is_function = not frame.f_code.co_flags & inspect.CO_GENERATOR
        if event == "call" and is_audio and is_function and next(calls) == number:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(calls) <= number, "the interrupt was swallowed"
    return False


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_ctrl_c_is_never_swallowed(tmp_path, format, saved):
    def action():
        return save([SPEECH], tmp_path / "out", RATE, format) if saved else streamed([SPEECH], format)

    number = 0
    while interrupt_call(number, action):
        assert not list(tmp_path.iterdir())
        number += 1
    assert number > 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize("name", ["pipe:1", "part: 1?a=%20#b", "Zoë 物語", "caf\udce9"])
def test_unusual_file_names_are_saved(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save([SPEECH], name, RATE, "flac")
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert len(decode(Path(name).read_bytes(), "flac", RATE)[0]) == len(SPEECH)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("fraction", [0.1, 1])
@pytest.mark.parametrize("format", FORMATS)
def test_write_failure_keeps_the_earlier_file(tmp_path, format, fraction):
    """At a fraction of 1, only the last byte does not fit, so the error comes from the final flush."""
    import resource

    save([SPEECH] * 4, path := tmp_path / "out", RATE, format)
    max_bytes = int(fraction * path.stat().st_size) - 1
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(ShiftvoiceError, match=r"Cannot write .*out: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
        try:
            save([SPEECH] * 4, path, RATE, format)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
@pytest.mark.parametrize("format", FORMATS)
def test_full_disk_is_reported_for_every_format(format, capfd):
    with pytest.raises(ShiftvoiceError, match="disk is full"):
        save([SPEECH] * 20, "/dev/full", RATE, format)
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(os.name != "posix", reason="needs a FIFO")
def test_pipe_gets_a_live_stream(tmp_path):
    os.mkfifo(tmp_path / "out.wav")
    with os.fdopen(os.open(tmp_path / "out.wav", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save([SPEECH[:1000]], tmp_path / "out.wav", RATE)
        assert reader.read() == streamed([SPEECH[:1000]], "wav")


def test_suffix_selects_the_format():
    assert [format_of(name) for name in ("a.b.MP3", "a.ogg", "a.ulaw")] == ["mp3", "opus", "mulaw"]
    with pytest.raises(InputError, match=r"\.wav.*\.flac"):
        format_of("speech.txt")


@pytest.mark.parametrize(
    ("format", "rate", "advice"),
    [
        ("wma", None, "wav, pcm"),
        ("wav", 0, "8000"),
        ("wav", 10**9, "96000"),
        ("wav", 8e3, "whole"),
        ("mp3", 9000, "11025"),
    ],
)
def test_bad_format_or_rate_lists_choices(format, rate, advice):
    with pytest.raises(InputError, match=advice):
        check_output(format, rate)
