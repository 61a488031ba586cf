"""Converts written text into sentences to speak and pauses between them. This package does not import torch.

`read` and `read_stream` run the same pipeline of generators. Each stage pulls only the input that it needs, so speech
can start before the text is complete. The stages are, in order:

1. `scan` tokenizes the text. It removes Markdown and HTML, and turns control tags and SSML into events.
2. `scan.respelling` applies the user's pronunciation list to the tokens.
3. `split` groups the tokens into clauses, and detects the ends of sentences.
4. `normalize` verbalizes each clause, which means replacing numbers, abbreviations and symbols with words.
5. `sentences` joins the clauses into `Sentence` values, with the voice and speed that apply to each.

The caller can then use `fit` to split a sentence that is too long for its model. Every word keeps its offsets in the
source text for captions. Text that is neither spoken nor markup is counted in `omissions`, and reported in a notice.
"""

from tts.text.languages import LANGUAGES
from tts.text.options import TextOptions
from tts.text.reader import read, read_stream, warm_up
from tts.text.scan.source import FLUSH
from tts.text.scan.tags import voices_named
from tts.text.types import Ending, Pause, Sentence, Word

__all__ = [
    "FLUSH",
    "LANGUAGES",
    "Ending",
    "Pause",
    "Sentence",
    "TextOptions",
    "Word",
    "read",
    "read_stream",
    "voices_named",
    "warm_up",
]
