"""Loudness, peaks, bit rates and the ACX preset, measured by FFmpeg on the decoded files."""

import av
import numpy as np
import pytest

import tts
from tts.audio.filters import FilterChain
from tts.cli import main
from tts.documents import Chapter, Document

TEXT = "The ferry left the harbour before anyone was awake. [voice john]Nobody came to meet them!"
BOOK = Document((Chapter("Zoë’s day: part 1", TEXT), Chapter("Two", f"{TEXT} [pause 4s] {TEXT}")), "Tides")


def decoded(path):
    with av.open(str(path)) as file:
        stream = file.streams.audio[0]
        packets = [packet for packet in file.demux(stream) if packet.size]
        samples = np.concatenate([frame.to_ndarray()[0] for packet in packets for frame in packet.decode()])
        return samples, stream.rate, stream.channels, [packet.size for packet in packets]


def measured(samples, rate):
    chain = FilterChain([("astats", "metadata=1:length=0.4"), ("ebur128", "metadata=1:peak=true:framelog=quiet")], rate)
    chain.push(np.array_split(samples, len(samples) // 4096))
    chain.finish()
    return {key.split(".")[-1]: float(value) for key, value in chain.metadata.items() if "/" not in value}


@pytest.mark.parametrize(("loudness", "peak"), [(-27, None), (-16, -3)])
def test_each_chapter_has_the_loudness_and_the_peak_limit(mini, tmp_path, loudness, peak):
    plain = tts.make_audiobook(BOOK, tmp_path / "book.m4b", mini)
    book = tts.make_audiobook(BOOK, tmp_path / "book.m4b", mini, loudness=loudness, peak=peak, bitrate=96)
    samples, rate, _, sizes = decoded(book.files[0])
    assert book.chapters == plain.chapters and not book.spoken_seconds and not book.notices
    assert len(samples) / rate == pytest.approx(book.chapters[-1].end, abs=0.1)
    sounding = [size for size in sizes if size > 50]  # AAC spends no bits on silence.
    assert 8 * np.mean(sounding) * rate / 1024 == pytest.approx(96_000, rel=0.15)
    for mark in book.chapters:
        levels = measured(samples[round(mark.start * rate) : round(mark.end * rate)], rate)
        assert levels["I"] == pytest.approx(loudness, abs=0.5)
        assert 20 * np.log10(levels["true_peak"]) < (peak or -1.5) + 0.5


def test_loudness_out_of_reach_is_reported(mini, tmp_path):
    (notice,) = tts.make_audiobook(BOOK, tmp_path / "a.flac", mini, chapters=1, loudness=-10, peak=-12).notices
    assert "Chapter 1 reaches a loudness of only" in notice


def test_acx_preset(mini, tmp_path):
    book = tts.make_audiobook(BOOK, tmp_path / "acx", mini, preset="acx")
    assert [file.name for file in book.files] == ["01 Zoes day part 1.mp3", "02 Two.mp3"]
    assert "authorization" in book.notices[-1]
    for file in book.files:
        samples, rate, channels, sizes = decoded(file)
        levels = measured(samples, rate)
        assert (rate, channels, set(sizes)) == (44_100, 1, {626, 627})  # The frames of a constant 192 kbit/s.
        assert -23 < levels["RMS_level"] < -18 and 20 * np.log10(levels["true_peak"]) < -3
        sound = np.flatnonzero(np.abs(samples) > 10 ** (-45 / 20)) / rate
        assert 1 < sound[0] < 5 and 1 < len(samples) / rate - sound[-1] < 5
        assert all(-90 < measured(end, rate)["RMS_level"] < -60 for end in (samples[:rate], samples[-rate:]))


def test_bit_rate_raises_the_sample_rate_that_cannot_hold_it(mini, tmp_path):
    tts.make_audiobook(BOOK, tmp_path / "a.mp3", mini, chapters=1, bitrate=256)
    _, rate, _, sizes = decoded(tmp_path / "a.mp3")
    assert (rate, set(sizes)) == (32_000, {1152})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--loudness 16", "from -36 to -10 LUFS"),
        ("--peak nan", "from -12 to 0 dB"),
        ("--bitrate 100k -o a.mp3", "Choose from 8, 16"),
        ("--bitrate 0", "Choose from 16 to 256"),
        ("--bitrate 192 --sample-rate 22050 -o a.mp3", "at 22050 Hz cannot be 192"),
        ("--bitrate 64 -o a.flac", "no bit rate"),
        ("--preset acx -o a.mp3", "Name a folder"),
        ("--preset acx --loudness -16", "sets the loudness itself"),
        ("--preset acx --bitrate 128", "at least 192"),
        ("--preset acx --speed 0.25", "ACX allows 120"),
    ],
)
def test_bad_options_are_refused_before_any_speech(tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.txt").write_text("It went on and on. " * 2000)
    with pytest.raises(SystemExit):
        main(["book", "long.txt", "--work", "work", *options.split()])
    assert cause in capsys.readouterr().err and not list(tmp_path.rglob("*.npz"))
