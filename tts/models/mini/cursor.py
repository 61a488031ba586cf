"""The cursor that points at the place being spoken. It only moves on by one, so no word is skipped or repeated."""

from tts.models.mini.config import FRAMES_PER_STEP, MAX_STAY, PLACES_PER_PHONEME


class Cursor:
    """Describes the coming step: its timing token, the place of each frame, and how long the last has lasted."""

    def __init__(self, places: int) -> None:
        self.length = places
        self.starts = [0]  # the frame at which each place began; the entry past the last is the end
        self.frames = 0
        self.move(0)

    @property
    def finished(self) -> bool:
        return self.places[0] >= self.length

    @property
    def stay(self) -> int:
        return self.frames - 1 - self.starts[-1]

    @property
    def phoneme_starts(self) -> list[int]:
        """The frame at which each phoneme began so far, and after the last of all, the end.

        It is heard from the way to it on, which is the place before its own.
        """
        return [0, *self.starts[1::PLACES_PER_PHONEME]]

    def move(self, timing: int) -> None:
        """Plan the next step. Bit i of `timing` moves the cursor on at frame i."""
        self.timing = 0
        self.places: list[int] = []
        for bit in range(FRAMES_PER_STEP):
            self.frames += 1
            if len(self.starts) <= self.length and (timing >> bit & 1 or self.stay >= MAX_STAY):
                self.starts.append(self.frames - 1)
                self.timing |= 1 << bit
            self.places.append(len(self.starts) - 1)
