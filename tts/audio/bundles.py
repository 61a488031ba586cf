"""Keeps an MP4's index out of memory while the file is written.

FFmpeg holds 72 bytes for each packet until the file ends, which is over 100 MB for twenty hours of AAC. So it is
given bundles of packets, and the tables that count them are then rewritten to count the packets (ISO 14496-12, 8.6
to 8.9). The index is the last box of the file, so nothing else moves.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

if TYPE_CHECKING:
    from av import Packet

BUNDLE = 128  # packets
TO_THE_TABLES = (b"moov", b"trak", b"mdia", b"minf", b"stbl")  # the audio is the first track


class Bundler:
    """All packets but the last must last equally long, as AAC's do."""

    def __init__(self) -> None:
        self._waiting: list[Packet[Any]] = []
        self._sizes: list[bytes] = []  # by the bundle: one growing array would leave a hole in the heap at each move
        self._durations = (0, 0)  # of the first packet and of the last

    def push(self, packets: Iterable["Packet[Any]"], last: bool = False) -> Iterator["Packet[Any]"]:
        for packet in packets:
            self._waiting.append(packet)
            self._durations = (self._durations[0] or packet.duration or 0, packet.duration or 0)
            if len(self._waiting) == BUNDLE:
                yield self._bundle()
        if last and self._waiting:
            yield self._bundle()

    def rewrite_index(self, file: BinaryIO) -> None:
        """`file` is the one that FFmpeg has finished."""
        start, end = _find(file, 0, TO_THE_TABLES[0])
        around = [(start, end)]
        for kind in TO_THE_TABLES[1:]:
            around.append(_find(file, around[-1][0] + 8, kind))
        file.seek(start)
        index, (first, last) = bytearray(file.read()), around[-1]
        tables = {kind: bytes(index[at - start + 8 : to - start]) for kind, at, to in _boxes(file, first + 8, last)}
        tables |= self._tables(tables)
        growth = sum(8 + len(table) for table in tables.values()) - (last - first - 8)
        for at, to in around:
            struct.pack_into(">I", index, at - start, to - at + growth)
        file.seek(start)
        file.write(index[: first + 8 - start])
        for kind, table in tables.items():
            file.writelines([struct.pack(">I4s", 8 + len(table), kind), table])
        file.write(index[last - start :])

    def _bundle(self) -> "Packet[Any]":
        import av

        packets, self._waiting = self._waiting, []
        self._sizes.append(np.array([packet.size for packet in packets], np.uint16).tobytes())
        first, bundle = packets[0], av.Packet(b"".join(map(bytes, packets)))
        bundle.stream, bundle.time_base, bundle.is_keyframe = first.stream, first.time_base, True
        bundle.pts, bundle.dts = first.pts, first.dts
        bundle.duration = sum(packet.duration or 0 for packet in packets)
        return bundle

    def _tables(self, old: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Each starts with four bytes of version and flags."""
        sizes = np.frombuffer(b"".join(self._sizes), np.uint16)
        count, chunks = len(sizes), int.from_bytes((old.get(b"stco") or old[b"co64"])[4:8])
        runs = [*struct.iter_unpack(">III", old[b"stsc"][8:]), (chunks + 1, 0, 0)]  # first chunk, bundles in each
        in_chunks = [bundles * BUNDLE for (chunk, bundles, _), (to, _, _) in pairwise(runs) for _ in range(chunk, to)]
        in_chunks[-1] -= -count % BUNDLE
        return {
            b"stts": _words(0, 2, count - 1, self._durations[0], 1, self._durations[1]),
            b"stsc": _words(0, chunks) + b"".join(_words(chunk, held, 1) for chunk, held in enumerate(in_chunks, 1)),
            b"stsz": _words(0, 0, count) + sizes.astype(">u4").data,
            b"sbgp": old[b"sbgp"][:8] + _words(1, count, 1),  # every packet needs the one before it
        }


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


def _boxes(file: BinaryIO, at: int, end: float) -> Iterator[tuple[bytes, int, int]]:
    """The kind, the start and the end of each."""
    while at < end:
        file.seek(at)
        size, kind = struct.unpack(">I4s", file.read(8))
        size = int.from_bytes(file.read(8)) if size == 1 else size  # past 4 GB
        yield kind, at, at + size
        at += size


def _find(file: BinaryIO, at: int, wanted: bytes) -> tuple[int, int]:
    return next((start, end) for kind, start, end in _boxes(file, at, float("inf")) if kind == wanted)
