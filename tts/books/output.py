"""Decides the names and tags of an audiobook's files, and prepares its cover."""

import io
import os
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tts.audio.captions import CAPTION_FORMATS, caption_format_of, check_caption_width
from tts.audio.compress import Cover
from tts.audio.formats import FORMATS, MIN_RATE, format_of, output_rate, rate_for_bitrate
from tts.books.audio_options import AudioOptions
from tts.books.selection import number_chapters
from tts.documents import Document
from tts.errors import InputError
from tts.files import check_writable, explain_write_errors, safe_name

MAX_COVER_PIXELS = 1400  # The limit on each side. Some players do not show larger covers.


@dataclass(frozen=True)
class Track:
    """One audio file, with its captions file and its tags."""

    numbers: tuple[str, ...]  # The numbers of the chapters in this file.
    audio: Path
    captions: Path | None
    fields: dict[str, str]

    @property
    def files(self) -> list[Path]:
        return [self.audio, self.captions] if self.captions else [self.audio]


class Output:
    """An audiobook's destination: one file, or a folder with one file per chapter.

    The constructor validates the options and creates the folder, so that errors come before any speech is generated.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        options: AudioOptions,
        captions: str | os.PathLike[str] | None,
        caption_width: int,
    ) -> None:
        if os.fspath(path) == "-":
            raise InputError("An audiobook cannot be written to a pipe. Name a file or a folder, or use `say --file`.")
        self.path, self.options, self.caption_width, format = Path(path), options, caption_width, options.format
        self.is_folder = os.fspath(path).endswith(("/", os.sep)) or self.path.is_dir() or not self.path.suffix
        self.format = "m4a" if format == "m4b" else format or ("mp3" if self.is_folder else format_of(path))
        if options.preset and not self.is_folder:
            raise InputError(f"The {options.preset} preset writes a file for each chapter. Name a folder, as in acx/.")
        self.sample_rate_for(MIN_RATE)  # Whether the options are valid does not depend on the model's rate.
        self._suffix = ".m4b" if format == "m4b" else FORMATS[self.format].suffixes[0]
        check_caption_width(caption_width)
        self._captions = Path(captions) if captions and captions not in CAPTION_FORMATS else None
        self._caption_format = caption_format_of(self._captions) if self._captions else captions
        if self.is_folder:
            with explain_write_errors(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
        for file in [self.path / "chapter"] if self.is_folder else filter(None, (self.path, self._captions)):
            check_writable(file)

    def sample_rate_for(self, source_rate: int) -> int:
        if self.options.bitrate is None:
            return output_rate(self.format, source_rate, self.options.sample_rate)
        return rate_for_bitrate(self.format, source_rate, self.options.sample_rate, self.options.bitrate)

    def tracks(self, document: Document, numbers: Collection[str]) -> list[Track]:
        """Return the tracks that hold the chapters with these numbers."""
        author, title = document.author, document.title
        fields = {"album": title, "artist": author, "album_artist": author, "date": document.date[:4]}
        fields = {name: value for name, value in fields.items() if value} | {"genre": "Audiobook"}
        if not self.is_folder:
            kind = {"media_type": "2"} if self.format == "m4a" else {}  # Apple's players treat this as an audiobook.
            captions = self._captions or self._captions_for(self.path)
            return [Track(tuple(numbers), self.path, captions, fields | {"title": title} | kind)]
        chapters, tracks = number_chapters(document), []
        digits = max(2, len(str(len(chapters))))
        # File names sort in the book's order: front matter is 00-01 and so on, and back matter follows the body.
        groups = {"front": 0, "back": sum(number.isdigit() for number in chapters) + 1}
        for place, (number, chapter) in enumerate(chapters.items(), 1):
            if number in numbers:
                is_body = chapter.matter == "body"
                label = number.zfill(digits) if is_body else f"{groups[chapter.matter]:0{digits}}-{number[1:].zfill(2)}"
                name = safe_name(_alphanumeric(chapter.title) if self.options.preset else chapter.title)
                audio = self.path / f"{label} {name}{self._suffix}"
                own = {"title": chapter.title, "track": f"{place}/{len(chapters)}"}
                tracks.append(Track((number,), audio, self._captions_for(audio), fields | own))
        return tracks

    def files(self, document: Document, numbers: Collection[str]) -> list[Path]:
        """Return every file that would be written."""
        return [file for track in self.tracks(document, numbers) for file in track.files]

    def _captions_for(self, audio: Path) -> Path | None:
        return audio.with_suffix(f".{self._caption_format}") if self._caption_format else None


def _alphanumeric(title: str) -> str:
    """ACX accepts only ASCII letters and digits in the name of a file."""
    return re.sub(r"[^A-Za-z0-9]", " ", re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", title)))


def make_cover(picture: bytes) -> Cover | None:
    """Convert an image to a JPEG, which every player supports. Return None if it is unreadable, as SVG is."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(picture)) as image:
            image.thumbnail((MAX_COVER_PIXELS, MAX_COVER_PIXELS))
            background = Image.new("RGB", image.size, "white")
            background.paste(foreground := image.convert("RGBA"), mask=foreground)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    background.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return Cover(jpeg.getvalue(), *background.size)
