"""Chapters in, one audiobook out. What has been spoken is kept, so that nothing is spoken twice."""

from tts.books.assembler import Progress
from tts.books.audiobook import Audiobook, make_audiobook

__all__ = ["Audiobook", "Progress", "make_audiobook"]
