"""Makes audiobooks from documents. Generated speech is stored, so a later run generates only what changed.

`audiobook` has the public function. It first lets `casting` write voice tags into the text, from what `quotations` and
`attribution` find. `production` then runs the `narrator`, which takes each segment from the `recordings` or from the
model and has `takes` verify it, and the `assembler`, which joins the segments into chapters.
"""

from tts.books.assembler import Doubt, Progress
from tts.books.audiobook import make_audiobook
from tts.books.hard_words import HardWord, find_hard_words, speak_words
from tts.books.production import Audiobook
from tts.books.script import export_script
from tts.books.subtitles import speak_subtitles

__all__ = [
    "Audiobook",
    "Doubt",
    "HardWord",
    "Progress",
    "export_script",
    "find_hard_words",
    "make_audiobook",
    "speak_subtitles",
    "speak_words",
]
