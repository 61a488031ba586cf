"""A part of a text to speak, for a listener who starts anywhere and has the rest made as they need it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tts.text import Pause, Sentence


@dataclass(eq=False)
class TextRange:
    """The sentences that touch `text[first:last]`, read as they are within the whole, with the pause after each.

    It serves one plan, which fills in the rest as it goes.
    """

    first: int
    last: int
    index: int = 0  # of the next segment, on which its noise depends
    count_skipped: bool = False  # the index is not known, so each sentence before the stretch is taken for a segment
    sentences: dict[int, tuple[int, int]] = field(default_factory=dict)  # by where each starts: its end and its index
    next_start: int | None = None  # where the sentence after the stretch starts
    pause_due_after: Sentence | None = None  # the last sentence, if its natural pause is still due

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
            if start >= reached:  # else it shares a written word with the one before, and they stay together
                if start >= self.last:
                    self.next_start, self.pause_due_after = start, pause_due_after
                    return
                self.sentences[start] = end, self.index
            reached, pause_due_after = end, item
            yield item
