"""Written forms and how they are said. All the cases in the .jsonl files are model-written.

In a case, each list in `must` holds alternatives, of which one must be spoken; nothing in `must_not` may be.
With a `suffix`, the text is the content of a file of that type.
"""

import json
import re
from pathlib import Path
from typing import Any

import pytest

from tts.documents import read_document
from tts.text import Sentence, TextOptions, read, read_stream
from tts.text.normalize.english.spelling import plural

CASES = [
    json.loads(line)
    for path in sorted(Path(__file__).parent.glob("*_cases.jsonl"))
    for line in path.read_text(encoding="utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_case(case: dict[str, Any], tmp_path: Path) -> None:
    text = case["text"]
    if "suffix" in case:
        (file := tmp_path / f"case{case['suffix']}").write_text(text, encoding="utf-8")
        text = read_document(file)
    script = read(text, TextOptions(case.get("language", "en")))
    sentences = [item.spoken for item in script if isinstance(item, Sentence)]
    words = re.sub(r"[.,;:!?¿¡\"()-]", " ", " ".join(sentences).lower().replace("'", "")).split()
    spoken = f" {' '.join(words)} "
    assert all(word.isalpha() for word in words), spoken
    for alternatives in case["must"]:
        assert any(f" {phrase} " in spoken for phrase in alternatives), spoken
    assert not any(f" {phrase} " in spoken for phrase in case.get("must_not", [])), spoken
    assert len(sentences) == case.get("sentences", len(sentences)), sentences


@pytest.mark.parametrize(
    ("singular", "expected"),
    [
        ("square foot", "square feet"),
        ("pound per square inch", "pounds per square inch"),
        ("degree Celsius", "degrees Celsius"),
        ("kilohertz", "kilohertz"),
        ("yen", "yen"),
        ("real", "reais"),
        ("penny", "pence"),
        ("half", "halves"),
        ("nineteen eighty", "nineteen eighties"),
        ("six", "sixes"),
    ],
)
def test_english_plural(singular: str, expected: str) -> None:
    assert plural(singular) == expected


def test_streaming_by_character_matches_read() -> None:
    for case in (case for case in CASES if re.search(r"[<\[$\\\n]", case["text"]) or "language" in case):
        text, options = case["text"], TextOptions(case.get("language", "en"))
        whole, streamed = (
            [word for item in script if isinstance(item, Sentence) for word in item.words]
            for script in (read(text, options), read_stream(text, options))
        )
        assert streamed == whole


def test_price_with_two_rates_is_not_a_path() -> None:
    assert "Euro pro Monat" in next(read("Es kostet 5 €/Monat/Person.", TextOptions("de"))).spoken
