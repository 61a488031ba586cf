"""Looks words up in gruut's American English lexicon, which is derived from the CMU Pronouncing Dictionary."""

import bisect
import functools
import sqlite3
import threading

import gruut_lang_en

from tts.models.phonemes.locks import fork_safe

MAX_VARIANTS = 6
_LOCK = fork_safe(threading.Lock())  # for the one connection


def look_up(word: str) -> list[list[str]]:
    """Return the pronunciations of a lower-case word, each as a list of phonemes. Thread-safe."""
    with _LOCK:
        database = _database()

        def word_in(row: int) -> str:
            return database.execute("SELECT word FROM word_phonemes WHERE id = ?", (row,)).fetchone()[0]

        # The table has no index on its words, and a scan takes 10 ms. Its rows are sorted, so a binary search works.
        (last,) = database.execute("SELECT MAX(id) FROM word_phonemes").fetchone()
        first = bisect.bisect_left(range(last + 1), word, lo=1, key=word_in)
        query = "SELECT phonemes FROM word_phonemes WHERE id BETWEEN ? AND ? AND word = ? ORDER BY pron_order"
        rows = database.execute(query, (first, first + MAX_VARIANTS, word)).fetchall()
    return [phonemes.replace("\N{COMBINING DOUBLE INVERTED BREVE}", "").split() for (phonemes,) in rows]


@functools.cache
def _database() -> sqlite3.Connection:
    path = gruut_lang_en.get_lang_dir() / "lexicon.db"
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
