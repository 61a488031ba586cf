"""Translates the Symbol and Wingdings fonts, which draw other characters than their codes say, into Unicode."""

from tts.text.scan.pictographs import CHECKED_BOX, EMPTY_BOX

PRIVATE_OFFSET = 0xF000  # Word and PDF files may store a symbol font's codes in the Private Use Area

# Adobe's Symbol encoding, from 0x20 and from 0xA0. The codes from 0xE6 on are mostly pieces of tall brackets.
_SYMBOL_LOW = " !∀#∃%&∋()*+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
_SYMBOL_HIGH = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
_SYMBOL = dict(enumerate(_SYMBOL_LOW, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0)) | {0xF1: "⟩", 0xF2: "∫"}
_DINGBATS = {
    "wingdings": {
        "✓": b"\xfc",
        "✗": b"\xfb",
        CHECKED_BOX: b"\xfe\xfd\x78",
        EMPTY_BOX: b"\xa8\x6f\x70\x71\x72",
        "★": b"\xab",
        "→": b"\xe0\xe8\xf0",
        "←": b"\xdf\xe7\xef",
        "•": b"\x6c\x6e\x76\x9f\xa7\xd8",
        "☺": b"\x4a",
        "☹": b"\x4c",
    },
    "wingdings2": {"✓": b"\x50", "✗": b"\x4f", CHECKED_BOX: b"\x51\x52\x53\x54", EMPTY_BOX: b"\xa3"},
    "wingdings3": {},
    "webdings": {"✓": b"\x61", "✗": b"\x72", EMPTY_BOX: b"\x63"},
}


def _table(characters: dict[int, str]) -> dict[int, str]:
    """Build a translation table. Unknown codes become private-use characters, which the text front end reports."""
    known = {code: characters.get(code, chr(PRIVATE_OFFSET + code)) for code in range(0x21, 0x100)} | {0x20: " "}
    return known | {PRIVATE_OFFSET + code: character for code, character in known.items()} | {0xA0: " "}


_TABLES = {
    font: _table({code: character for character, codes in characters.items() for code in codes})
    for font, characters in _DINGBATS.items()
}
_TABLES["symbol"] = _table(_SYMBOL) | {ord(sign): sign for sign in "µ×"}  # converters leave these as Unicode


def decode_symbol_font(text: str, font: str) -> str:
    """Return the characters that `font` draws for `text`. Text in an ordinary font is unchanged."""
    name = font.lower().replace(" ", "").removesuffix("-regular").removesuffix("mt")
    return text.translate(_TABLES[name]) if name in _TABLES else text
