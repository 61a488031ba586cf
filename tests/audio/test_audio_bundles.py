import io
import struct

import av
import numpy as np
import pytest

from tts.audio import bundles, compress
from tts.audio.compress import ChapterMark, Cover, Tags
from tts.audio.encode import save

RATE, PACKET = 48_000, 1024


def noise(length):
    return np.random.default_rng(length).uniform(-0.5, 0.5, length).astype(np.float32)


def tags():
    from PIL import Image

    Image.new("RGB", (8, 8)).save(jpeg := io.BytesIO(), "JPEG")
    marks = [ChapterMark("moov", 0, 0.02), ChapterMark("stsz", 0.02, 0.04)]
    return Tags({"title": "trak"}, Cover(jpeg.getvalue(), 8, 8), marks)


def contents(path):
    with av.open(path) as file:
        packets = [(packet.stream.index, packet.pts, packet.duration, bytes(packet)) for packet in file.demux()]
        return packets, file.streams.audio[0].duration, file.metadata, file.chapters()


def table(path, kind):
    data = path.read_bytes()
    at = data.index(kind, data.rindex(b"smhd")) - 4
    return data[at : at + struct.unpack_from(">I", data, at)[0]]


@pytest.mark.parametrize("tagged", [False, True])
@pytest.mark.parametrize("length", [0, 5000, 127 * PACKET - 1, 127 * PACKET, 127 * PACKET + 1, 100 * RATE])
def test_a_bundled_file_holds_what_ffmpeg_alone_would_write(tmp_path, monkeypatch, length, tagged):
    """The longest has several chunks, of 1 MB each."""
    ours, plain = tmp_path / "ours.m4b", tmp_path / "plain.m4b"
    save([noise(length)], ours, RATE, tags=tags() if tagged else None)
    monkeypatch.setattr(compress, "Bundler", lambda: None)
    save([noise(length)], plain, RATE, tags=tags() if tagged else None)
    assert contents(ours) == contents(plain)
    for kind in (b"stsz", b"sgpd", b"sbgp"):
        assert table(ours, kind) == table(plain, kind)


def test_ffmpeg_is_given_few_packets_to_remember(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles.Bundler, "rewrite_index", lambda *_: None)
    save([noise(1000 * PACKET)], tmp_path / "a.m4a", RATE)
    assert struct.unpack_from(">I", table(tmp_path / "a.m4a", b"stsz"), 16) == (8,)
