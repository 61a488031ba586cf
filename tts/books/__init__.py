"""Makes audiobooks from documents. Generated speech is stored, so a later run generates only what changed."""

from tts.books.assembler import Progress
from tts.books.audiobook import Audiobook, make_audiobook

__all__ = ["Audiobook", "Progress", "make_audiobook"]
