"""Builds the training text from the prose in Debian packages, and from generated lines of numbers and letters."""

import random
import re
import string
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import sentencex

from tts.text.normalize.english import dates

PACKAGES = ("fortunes", "fortunes-min", "wordnet-base")
NOT_PROSE = {"ascii-art", "perl", "translate-me", "disclaimer"}
PLAIN_SENTENCE = re.compile(r"[A-Z][a-zA-Z0-9,;:' -]{2,175}[.!?]")
HELD_OUT = Path(__file__).parent.parent / "benchmarks" / "sentences.txt"
MONTHS = list(dates.MONTHS.values())


def unpack_packages(folder: Path) -> None:
    """Fetch the packages into `folder` without installing them."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        subprocess.run(["apt-get", "download", *PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, folder], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"Could not fetch Debian's {', '.join(PACKAGES)} ({error}). "
            f"Run `apt-get update`, or unpack those packages into {folder} yourself."
        ) from error


def fortune_sentences(root: Path) -> Iterator[str]:
    for file in sorted((root / "usr/share/games/fortunes").iterdir()):
        if file.suffix or file.name in NOT_PROSE:
            continue
        for fortune in file.read_text(errors="ignore").split("\n%\n"):
            unsigned = re.split(r"\n\s*--", fortune)[0]
            for sentence in sentencex.segment("en", " ".join(unsigned.replace('"', "").split())):
                if PLAIN_SENTENCE.fullmatch(sentence.strip()) and "--" not in sentence:
                    yield sentence.strip()


def wordnet_examples(root: Path) -> Iterator[str]:
    for part in ("noun", "verb", "adj", "adv"):
        data = (root / f"usr/share/wordnet/data.{part}").read_text()
        for example in re.findall(r'"([a-zA-Z][a-zA-Z,\' -]{14,150}[?!]?)"', data):
            yield example[0].upper() + example[1:] + ("" if example[-1] in "?!" else ".")


def number(rng: random.Random) -> str:
    forms = (
        str(rng.randrange(100)),
        str(rng.randrange(1000)),
        f"{rng.randrange(10 ** rng.randint(4, 7)):,}",
        f"{rng.randrange(100)}.{rng.randrange(100)}",
        f"{rng.randint(17, 20)} {rng.randint(10, 99)}",  # a year, as it is read
        f"{rng.choice(MONTHS)} {rng.choice(['1st', '2nd', '3rd', '21st', f'{rng.randint(4, 20)}th', '30th'])}",
        f"{rng.randrange(500)} {rng.choice(['dollars', 'percent', 'miles', 'degrees', 'kilograms', 'cents'])}",
        " ".join(rng.choices(string.digits, k=rng.randint(3, 7))),
    )
    return rng.choice(forms)


def letters(rng: random.Random) -> str:
    return rng.choice([" ", ", ", "-"]).join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 5)))


def build_corpus(root: Path, size: int) -> list[str]:
    """Return about `size` distinct lines. They are the same on every run, and exclude the benchmark's sentences."""
    rng = random.Random(0)
    fortunes = sorted(set(fortune_sentences(root)))
    examples = sorted(set(wordnet_examples(root)))
    prose = fortunes + examples
    questions = [line for line in prose if line[-1] in "?!"]
    long_lines = [line for line in prose if len(line) > 110]
    words = sorted({word for line in prose for word in re.findall(r"\b[a-z]{2,}\b", line)})

    def ending() -> str:
        return rng.choice([".", ".", ".", "?", "!", ",", ""])

    def within_prose(insert: str) -> str:
        line = rng.choice(examples).split()
        line.insert(rng.randrange(len(line)), insert)
        return " ".join(line)

    def fragment() -> str:  # This imitates a piece of a sentence that was too long for the KV cache.
        line = rng.choice(long_lines).split()
        start = rng.randrange(len(line) // 2)
        return " ".join(line[start : rng.randint(start + 2, len(line))]).rstrip(",;:.?!") + rng.choice(["", ","])

    shares: list[tuple[float, Callable[[], str]]] = [
        (0.29, lambda: rng.choice(fortunes)),
        (0.27, lambda: rng.choice(examples)),
        (0.10, lambda: rng.choice(questions)),
        (0.06, lambda: rng.choice(long_lines)),
        (0.06, fragment),
        (0.08, lambda: rng.choice(words).capitalize() + ending()),
        (0.02, lambda: ", ".join(rng.choices(words, k=rng.randint(2, 6))) + ending()),
        (0.03, lambda: number(rng) + ending()),
        (0.04, lambda: within_prose(number(rng))),
        (0.03, lambda: letters(rng) + ending()),
        (0.02, lambda: within_prose(letters(rng))),
    ]
    lines = {make() for share, make in shares for _ in range(round(share * size))}
    corpus = sorted(lines - set(HELD_OUT.read_text().splitlines()))
    rng.shuffle(corpus)
    return corpus
