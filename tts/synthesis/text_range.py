"""Selects a range of a text, so that the page can start anywhere and request the rest as it needs it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tts.text import Pause, Sentence


@dataclass(eq=False)
class TextRange:
    """Selects the sentences that overlap `text[first:last]`, and the pause after each.

    They are read in the context of the whole text. A range serves one plan, and records what that plan covered.
    """

    first: int
    last: int
    index: int = 0  # The next segment's index, on which its noise depends.
    count_skipped: bool = False  # If the index is unknown, count each skipped sentence as one segment.
    # Maps each sentence's start to its end and its first segment's index.
    sentences: dict[int, tuple[int, int]] = field(default_factory=dict)
    next_start: int | None = None  # The start of the sentence after the range.
    pause_due_after: Sentence | None = None  # The last sentence, if no tag has replaced its natural pause.

    def indexes(self) -> Iterator[int]:
        while True:
            self.index += 1
            yield self.index - 1

    def within(self, script: Iterable[Sentence | Pause]) -> Iterator[Sentence | Pause]:
        reached, pause_due_after = 0, None
        for item in script:
            if isinstance(item, Pause):
                if reached or not self.first:
                    pause_due_after = None
                    yield item
                continue
            start, end = item.words[0].start, item.words[-1].end
            if end <= self.first:
                self.index += self.count_skipped
                continue
            if start >= reached:  # Otherwise it shares a written word with the previous one, and they stay together.
                if start >= self.last:
                    self.next_start, self.pause_due_after = start, pause_due_after
                    return
                self.sentences[start] = end, self.index
            reached, pause_due_after = end, item
            yield item
