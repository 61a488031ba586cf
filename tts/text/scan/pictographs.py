"""Verbalizes the pictographs that carry meaning: ticks, crosses, check boxes, star ratings and hearts."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tts.text.characters import EMOJI, has_speech, last_mark
from tts.text.patterns import compiled, word_map, word_set

CHECKED_BOX, EMPTY_BOX = "☑", "☐"

_MARKS = {
    **dict.fromkeys("✓✔✅🗸", "yes"),
    **dict.fromkeys("✗✘❌❎✕✖🗴", "no"),
    **dict.fromkeys("☑☒🗹🗷", "checked"),  # Word draws a checked box with a cross.
    EMPTY_BOX: "unchecked",
}
# A mark before one of these words only repeats it.
_RESTATEMENTS = {
    "yes": word_set("yes done passed ja oui sí sì sim"),
    "no": word_set("no not don't don’t never failed wrong incorrect nein non não nee"),
}
MARK = f"[{''.join(_MARKS)}]"
_PICTOGRAPH = (
    rf"(?:(?P<mark>{MARK})(?:\ufe0f?(?P=mark))*|(?P<heart>[♥♡❤💙💚💛💜🧡])|"
    r"(?P<stars>(?:[★⭐☆]\ufe0f?){1,10}(?![★⭐☆])½?☆*))\ufe0f?"
)
_MEANINGS = ("yes", "no", "checked", "unchecked", "star", "stars", "rating")
_WORDS = {
    "en": "yes|no|checked|unchecked|star|stars|{} out of {} stars",
    "de": "ja|nein|angekreuzt|nicht angekreuzt|Stern|Sterne|{} von {} Sternen",
    "fr": "oui|non|coché|non coché|étoile|étoiles|{} étoiles sur {}",
    "es": "sí|no|marcado|sin marcar|estrella|estrellas|{} de {} estrellas",
    "it": "sì|no|selezionato|non selezionato|stella|stelle|{} stelle su {}",
    "pt": "sim|não|marcado|desmarcado|estrela|estrelas|{} de {} estrelas",
    "nl": "ja|nee|aangevinkt|niet aangevinkt|ster|sterren|{} van de {} sterren",
    "ru": "да|нет|отмечено|не отмечено|звезда|звёзд|{} из {} звёзд",
    "zh": "是|否|已勾选|未勾选|星|星|{1}星中的{0}星",
    "ja": "はい|いいえ|チェック済み|未チェック|つ星|つ星|{1}つ星中{0}つ星",
    "ko": "예|아니요|선택됨|선택 안 됨|성|성|별 {1}개 중 {0}개",
}
# What a heart means after each of these words. After any other word it is decorative.
_HEARTS = {
    "en": word_map("i love, we love, they love, with love, in love"),
    "de": word_map("ich liebe, wir lieben, mit Liebe"),
    "fr": word_map("je aime, j' aime, on aime, nous aimons, avec amour"),
    "es": word_map("yo amo, nosotros amamos, con amor"),
    "it": word_map("io amo, noi amiamo, con amore"),
    "pt": word_map("eu amo, nós amamos, com amor"),
    "nl": word_map("ik hou van, wij houden van, we houden van, met liefde"),
    "ru": word_map("я люблю, мы любим, с любовью"),
    "zh": word_map("我 爱, 我们 爱"),
}


@dataclass(frozen=True)
class TokenContext:
    """What surrounds a token, as far as it affects the reading of a pictograph."""

    previous: str  # The word before it in its block, or "".
    following: Callable[[], str]  # The word after it. A stream may have to wait for that.
    in_heading: bool
    in_item: bool  # A list item or a table row.
    language: str


def with_pictographs_spelled(text: str, context: TokenContext) -> str:
    """Return a token's text with words in place of its meaningful pictographs. Decorative ones stay as they are."""
    return re.sub(_PICTOGRAPH, lambda found: _spelled(found, context) or found[0], text)


def _spelled(found: re.Match[str], context: TokenContext) -> str | None:
    start, rest = found.string[: found.start()], found.string[found.end() :]
    before = start if has_speech(start) else context.previous
    if compiled(r"(?![©®™])\p{Extended_Pictographic}").search(re.sub(_PICTOGRAPH, "", found.string)):
        return None  # It is part of a run of emoji.
    language = context.language or "en"
    if language not in _WORDS:
        return None  # It is left out and counted, like any other emoji.
    vocabulary = dict(zip(_MEANINGS, _WORDS[language].split("|"), strict=True))
    if found["heart"]:
        words = _HEARTS.get(language, {}).get(before.lower().lstrip("\"'“‘("))
    elif found["stars"]:
        words = _stars(found["stars"], before, rest, context, vocabulary)
    elif found["mark"] in "✕✖" and before[-1:].isdigit() and (rest[:1].isdigit() or not (start or rest)):
        return "×"
    else:
        words = _mark(found["mark"], before, rest, context, vocabulary)
    return words and " " * start[-1:].isalnum() + words + " " * rest[:1].isalnum()


def _mark(mark: str, before: str, rest: str, context: TokenContext, words: dict[str, str]) -> str | None:
    is_answer = last_mark(before) in tuple(":?=-–—")
    # Chat replies use a tick as decoration after a sentence, or in the middle of one.
    is_emoji_tick = mark in "✅✔" and before and not (context.in_item or is_answer)
    if is_emoji_tick and (last_mark(before) in (".", "!") or (rest or context.following())[:1].islower()):
        return None
    if (rest or context.following()).lower().rstrip(".,:;!") in _RESTATEMENTS.get(_MARKS[mark], ()):
        return None
    if context.in_heading and _MARKS[mark] in ("yes", "no") and (mark == "✅" or not before):
        return None
    # Between two labels, as in "☐ Tea ☑ Jam", a pause would tie the mark to the label before it.
    has_pause = _MARKS[mark] in ("yes", "no") and (is_answer or not before)
    return words[_MARKS[mark]] + (_pause_before(rest) if has_pause else "")


def _stars(stars: str, before: str, rest: str, context: TokenContext, words: dict[str, str]) -> str | None:
    full, empty = len(re.findall("[★⭐]", stars)), stars.count("☆")
    if full + empty == 1 and "½" not in stars:  # "4.5 ★" is a rating, and a star on its own is an ornament.
        is_count = before[-1:].isdigit() and not re.fullmatch(r"(?:19|20)\d\d", before)
        return words["star" if before == "1" else "stars"] if is_count else None
    if 3 in (full, empty) and full + empty == 3 and not (before or rest or context.in_item):
        return None  # a break between scenes
    score = f"{full}.5" if "½" in stars else str(full)
    rating = words["rating"].format(score, full + empty + ("½" in stars)) if empty else f"{score} {words['stars']}"
    return rating + _pause_before(rest)


def _pause_before(rest: str) -> str:
    """Return the placeholder that emoji also use. It becomes a comma if more words follow."""
    return "" if re.match(r"[^\w\s]", rest) else EMOJI
