"""URLs, e-mail addresses, file names and paths."""

from functools import partial

from tts.text.normalize.addresses import address_rules
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule
from tts.text.patterns import word_map

_MARKS = {
    "de": word_map("@ at, / Schrägstrich, _ Unterstrich, - Bindestrich, : Doppelpunkt, ? Fragezeichen, # Raute"),
    "fr": word_map("@ arobase, / slash, _ tiret bas, - tiret, : deux-points, ? point d'interrogation, # dièse"),
    "es": word_map("@ arroba, / barra, _ guion bajo, - guion, : dos puntos, ? interrogación, # almohadilla"),
    "it": word_map(
        "@ chiocciola, / barra, _ trattino basso, - trattino, : due punti, ? punto interrogativo, # cancelletto"
    ),
    "pt": word_map("@ arroba, / barra, _ sublinhado, - hífen, : dois pontos, ? interrogação, # cardinal"),
    "nl": word_map("@ apenstaartje, / slash, _ liggend streepje, - streepje, : dubbele punt, ? vraagteken, # hekje"),
}
_WORD_ENDINGS = {"fr": ("es", "se"), "it": ("es",)}  # as in "salarié.es" and "p.es."


def _piece(speller: Speller, piece: str) -> str:
    if piece.isdecimal():
        return speller.cardinal(piece) if len(piece) <= 2 else speller.digits(piece)
    if piece.isalpha():
        return "W W W" if piece.lower() == "www" else piece
    marks = {**speller.signs, **_MARKS[speller.language], ".": speller.words.point}
    return marks.get("/" if piece == "\\" else piece, "")


def rules(speller: Speller) -> tuple[Rule, ...]:
    return address_rules(partial(_piece, speller), _WORD_ENDINGS.get(speller.language, ()))
