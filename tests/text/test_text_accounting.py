"""Each part of a text is spoken, or is markup, or is counted in a notice under the right label."""

import re
import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.text import Sentence, TextOptions, read, read_stream
from tts.text.omissions import Omission

# Each fragment has a template, and the label under which it is counted. WORD must be spoken, and SILENT must not.
FRAGMENTS = [
    *(
        (template, None)
        for template in (
            "WORD",
            "**WORD**",
            "`WORD`",
            "[WORD]",
            "(WORD)",
            "[WORD](https://example.org/SILENT)",
            "<b>WORD</b>",
            "<Note>WORD</Note>",
            "WORD <!-- SILENT -->",
            "WORD <script>SILENT</script>",
            "\n\n# WORD\n\nThen",
            "\n- WORD",
            "\n| WORD | ✓ |\n\nThen",
            "[voice WORD]",
            "WORD [7] WORD",
        )
    ),
    ("WORD.[12]", Omission.CITATION),
    ("WORD[^SILENT]", Omission.CITATION),
    ("WORD<sup>4</sup>", Omission.CITATION),
    ("WORD⁴", Omission.CITATION),
    ("WORD <think>SILENT</think>", Omission.REASONING),
    ("WORD <nav>SILENT</nav>", Omission.HIDDEN_HTML),
    ("WORD 🎉", Omission.EMOJI),
    ("WORD 👩\u200d🚀", Omission.EMOJI),
    ("WORD :tada:", Omission.EMOJI),
    ("WORD™", Omission.SYMBOL),
    ("WORD ⌘", Omission.SYMBOL),
    ("WORD * WORD", Omission.SYMBOL),
    ("WORD # WORD", Omission.SYMBOL),
    ("WORD \ufffd", Omission.UNREADABLE),
]


def spoken_and_notices(script_of, text, language="en"):
    notices = []
    script = script_of(text, TextOptions(language, voices=["john"]), notify=notices.append)
    return " ".join(item.spoken for item in script if isinstance(item, Sentence)), notices


def counts_in(notices):
    found = ((kind, re.search(rf"([\d,]+) (?:{'|'.join(kind.value)})\b", " ".join(notices))) for kind in Omission)
    return Counter({kind: int(count[1].replace(",", "")) for kind, count in found if count})


@settings(max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12), st.sampled_from(["en", "de", "fr", "ru"]))
def test_every_fragment_is_spoken_or_counted(fragments, language):
    text = "Start " + " ".join(template for template, _ in fragments) + " end."
    text = text.replace("WORD", "marmot").replace("SILENT", "quokka")
    for script_of in (read, read_stream):
        spoken, notices = spoken_and_notices(script_of, text, language)
        assert spoken.count("marmot") == text.count("marmot") and "quokka" not in spoken
        assert counts_in(notices) == Counter(kind for _, kind in fragments if kind)


@pytest.mark.parametrize("language", ["en", "de"])
def test_dropped_symbols_get_a_notice(language):
    symbols = [
        chr(code) for code in range(128, sys.maxunicode) if unicodedata.category(chr(code)) in ("So", "Sm", "Sc")
    ]
    for symbol in symbols[::7]:
        spoken, notices = spoken_and_notices(read, f"Left {symbol} right.", language)
        assert notices or re.findall(r"\w+", spoken) != ["Left", "right"] or symbol in spoken, ascii(symbol)


def test_omission_notice_names_each_kind_once():
    """Plain prose gets no notice."""
    _, notices = spoken_and_notices(read, "---\ntitle: A\n---\nIt held.[1][2] Press ⌘ or ⌥ 🎉")
    assert notices == [
        "Left out of the speech: 1 block of front matter, 2 citation or footnote marks, 1 emoji, "
        "2 symbols with no reading (⌘ ⌥)."
    ]
    assert spoken_and_notices(read, "“Well—it’s 5% off,” she said… (and/or *more*).")[1] == []


def test_check_box_stays_with_its_label():
    texts = ["Use: ☐ Tea ☑ Jam", "✓ Vegan ✗ Nuts", "Vegan: ✓ Nuts: ✗"]
    spoken = [next(read(text)).spoken.rstrip(".") for text in texts]
    assert spoken == ["Use: unchecked Tea checked Jam", "yes, Vegan no Nuts", "Vegan: yes, Nuts: no"]
