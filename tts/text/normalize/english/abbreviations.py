"""Expands English abbreviations and words in capitals, and decides if an abbreviation's period ends a sentence."""

import re
from collections.abc import Callable

from tts.text.characters import OPENERS
from tts.text.normalize.english.context import FUNCTION_WORDS
from tts.text.normalize.english.dates import MONTHS, WEEKDAYS
from tts.text.normalize.english.measures import UNITS
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.patterns import word_map, word_set

_COMMON_WORDS = (FUNCTION_WORDS - {"a", "i", "it", "who"}) | word_set("do don't please stop help warning never me go")
_INITIALISMS = word_set("AI API ATM BBC CEO CIA CPU DNA EU FAQ FBI GPU ID IRS NASA NATO OK UFO UK UN URL USA USB")

TITLES = word_map(
    "Mr Mister, Mrs Missus, Ms Miz, Mx Mix, Dr Doctor, Drs Doctors, Prof Professor, St Saint, Mt Mount, Ft Fort, "
    "Rev Reverend, Fr Father, Gen General, Col Colonel, Capt Captain, Lt Lieutenant, Sgt Sergeant, Cpl Corporal, "
    "Maj Major, Adm Admiral, Cmdr Commander, Pvt Private, Gov Governor, Sen Senator, Rep Representative, "
    "Pres President, Hon Honorable, Det Detective, Insp Inspector, Supt Superintendent, Messrs Messers, Mme Madame, "
    "Mlle Mademoiselle, Brig Brigadier, Cdr Commander, Lieut Lieutenant, Amb Ambassador, Atty Attorney, Msgr Monsignor"
)
STREETS = word_map(
    "St Street, Dr Drive, Ave Avenue, Rd Road, Blvd Boulevard, Ln Lane, Ct Court, Pl Place, Sq Square, Hwy Highway, "
    "Pkwy Parkway, Ter Terrace, Cir Circle, Expy Expressway, Expwy Expressway, Fwy Freeway, Tpke Turnpike, "
    "Trl Trail, Cres Crescent, Plz Plaza, Hts Heights, Aly Alley, Xing Crossing, Jct Junction, Cswy Causeway, "
    "Gdns Gardens, Pky Parkway, Rte Route, Byp Bypass"
)
_LEAD_INS = word_map("e.g for example, i.e that is, vs versus, cf compare, viz namely, a.k.a also known as")
_ANYWHERE = word_map(
    "etc et cetera, approx approximately, dept department, govt government, misc miscellaneous, Jr Junior, "
    "Sr Senior, Inc Incorporated, Ltd Limited, Corp Corporation, Bros Brothers, Assn Association, Univ University, "
    "Bldg Building, Esq Esquire, appt appointment, asst assistant, avg average, incl including, excl excluding, "
    "esp especially, intl international, qty quantity, Ave Avenue, Blvd Boulevard, Rd Road, Hwy Highway, "
    "Pkwy Parkway, tbsp tablespoon, tsp teaspoon, lbs pounds, hrs hours, mins minutes, yrs years, Ph.D P H D, "
    "Expy Expressway, Fwy Freeway, Tpke Turnpike, Rte Route, assoc associate, acct account, amt amount, "
    "attn attention, mgmt management, mgr manager, mtg meeting, natl national, pkg package, pls please, "
    "ppl people, thx thanks, btw by the way, w.r.t with respect to"
)
_SLASHED = word_map("w/ with, w/o without, b/c because, c/o care of, n/a N A, y/o years old, y/n Y N, a/c A C, b/w B W")
_BEFORE_NUMBERS = word_map(
    "no number, nos numbers, fig figure, figs figures, p page, pp pages, pg page, vol volume, vols volumes, "
    "ch chapter, chap chapter, sec section, art article, para paragraph, eq equation, apt apartment, ste suite, "
    "rm room, ext extension, tel telephone, est established, c circa, ca circa, op opus, ver version, ref reference, "
    "min minimum, max maximum, pop population, ep episode, pt part"
)
STATES = word_map(
    "AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware, "
    "FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, KS Kansas, KY Kentucky, "
    "LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, MS Mississippi, MO Missouri, "
    "MT Montana, NE Nebraska, NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York, "
    "NC North Carolina, ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, PA Pennsylvania, RI Rhode Island, "
    "SC South Carolina, SD South Dakota, TN Tennessee, TX Texas, UT Utah, VT Vermont, VA Virginia, WA Washington, "
    "WV West Virginia, WI Wisconsin, WY Wyoming"
)
_COMPASS = word_map("N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest")
_SENTENCE_OPENERS = (FUNCTION_WORDS - {"long", "high", "will", "more"}) | word_set(
    "also although another any anyone ask both bring call come do does don't everyone everything few go how however "
    "just let look many meanwhile most much never nobody none nothing once one only others people please see several "
    "some someone still such take tell thank thanks though thus try turn two well why yes yet"
)
_SHORT_FORMS = {word.lower() for word in (*_ANYWHERE, *_BEFORE_NUMBERS, *MONTHS, *WEEKDAYS, *UNITS, *STREETS)}


def _lower_case_capitals(found: RuleMatch) -> str | None:
    """Lower-case a word in a run of capitals that includes a common word. Models would otherwise spell it out."""
    word = found[0]
    if word in _INITIALISMS or not re.search("[AEIOUY]", word) or (word == "US" and found.follows("THE ")):
        return None
    run = re.split(r"\S*[a-z]\S*", found.before)[-1] + word + re.split(r"\S*[a-z]", found.after)[0]
    words = re.findall(r"[a-z']+", run.lower())
    if len("".join(words)) < 3 or _COMMON_WORDS.isdisjoint(words):
        return None
    return word.lower() if found.before.strip("\"'(") else word.capitalize()


_SHORT_FORMS |= word_set("al co d sept sq cu fl ed eds ibid temp calif")
_LETTERED = word_set(
    "a an plan vitamin option type grade class section part point group block gate letter appendix exhibit figure "
    "table model series generation level row size team war chapter act degrees"
)
_PLAIN_TITLES = word_set("Mr Mrs Ms Dr Prof Capt Sgt Lt St Mt")  # These are not ordinary words, even in lower case.
_RANKS = TITLES.keys() - _PLAIN_TITLES - {"Ft"}
_PRONOUNS = word_set("The This That It She They We I There Then But And")
_NAME_PARTS = word_set("Jr Sr Bros Univ Dept Ph.D")
_QUANTITY = r" [\d,.]+(?:%| (?:people|men|women|children|feet|percent|more|of (?:us|them|you)|or (?:so|more))\b)"
_NUMBER_AND_PLURAL = (
    r" [\d,.]+ (?:[mb]illion|(?!does|goes|has|was|says|shows|wins|comes|means|seems)[a-z]{2,}[^su\W]s)\b"
)
_STREET_TYPE = any_of([*STREETS, *STREETS.values()])
_STREET_NAME = r"(?:\w+,? [A-Z][\w']+|\d(?:st|nd|rd|th)|^(?:Main|High|Wall)) "


def _opens_sentence(word: str) -> bool:
    first = re.match(r"(?![A-Z]\.)[A-Z][a-z]*", word)
    return first is not None and (first[0].lower() in _SENTENCE_OPENERS or word.lower() in _SENTENCE_OPENERS)


def abbreviation_ends_sentence(previous: str, word: str, following: Callable[[], str]) -> bool:
    """Return True if the period after `word` ends the sentence. This is the English `PeriodRule`.

    `word` does not include the period. `following` is called only if `word` may be an abbreviation.
    """
    word = re.sub(r"^.*[\d—–/(-](?=[A-Za-z])", "", word)
    title = word.title() if word.isupper() and word.title() in ("Mr", "Mrs", "Dr", "St") else word
    if word.lower() in _LEAD_INS or word == "v" or title.title() in ("Mr", "Mrs") or title == "Ms":
        return False
    # Without a number, it is not a unit.
    if word == "ms" and previous.isalpha() and previous.lower() not in ("in", "few", "of"):
        return False
    if word.islower() and word.title() in _PLAIN_TITLES and not previous[-1:].isdigit():
        title = word.title()
    initials = re.fullmatch(r"[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]", word)
    if not (initials or title in TITLES or word.lower() in _SHORT_FORMS):
        return True
    if word == "in" and not previous[-1:].isdigit():
        return True
    after = following().lstrip(OPENERS)
    if not after[:1].isupper():
        return not after or (word == "no" and previous in ("is", "was", "said", "say", "says"))
    if word.lower() in ("a.m", "p.m"):
        return not re.match(r"[A-Z]{2,4}\b|\w+day\b|Eastern|Pacific|Central|Mountain", after)
    if len(word) == 1 and previous.lower() in _LETTERED and not re.match(r"[A-Z]\.", after):
        return True
    if word == "I" and previous.islower() and not re.match(r"[A-Z]\.", after):
        return True
    if word.lower() in _BEFORE_NUMBERS and re.match(r"[IVX]{2,}\b|[IVX][.,]", after):
        return False
    if word in STREETS and after.rstrip(".,") in _COMPASS:
        return False
    if word in WEEKDAYS and after[:3] in MONTHS:
        return False
    if title in TITLES and previous.lower() not in ("the", "a", "my", "our", "your", "his", "her"):
        after_name = title in STREETS and (previous[:1].isupper() or previous[:1].isdigit())
        if not after_name and previous[-1:] not in (*",0123456789",) and title in (*_PLAIN_TITLES, *_RANKS):
            return after.rstrip(",") in _PRONOUNS  # Any other word may be a surname.
    if initials or title in TITLES or word in _NAME_PARTS:
        return _opens_sentence(after)
    return True


def _street_or_title(found: RuleMatch) -> str | None:
    """Expand an abbreviation such as "St." or "Dr." as a street or as a title, depending on its context."""
    word = found[1].title()
    if found[1].islower() and word not in ("Mr", "Mrs", "Dr", "Prof") and not found.precedes(" [A-Z]"):
        return None
    names = found.precedes(r" (?!(?:NE|NW|SE|SW|[NSEW])\b)(?:[A-Z]|(?:de|van|von) )")
    after_name = found.follows(_STREET_NAME) and not found.follows(r"(?:\b[A-Z][a-z]{1,3}\.|\bof) ")
    numbered = found.follows(r"\d\w* (?:[A-Z][\w.]* ){1,3}")
    if word in STREETS and (numbered or (not names and (after_name or found.follows(r"[A-Z]\w+ ")))):
        return STREETS[word]
    if word in TITLES and names and (found[2] or word in ("Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Prof", "Sgt", "Lt")):
        return TITLES[word]
    return TITLES[word] if word in ("Mr", "Mrs", "Dr", "Prof") else None


def _anywhere(found: RuleMatch) -> str | None:
    known = _ANYWHERE | _LEAD_INS
    return known.get(found[1]) or known.get(found[1].lower()) or known.get(found[1].title())


def _is_answer(found: RuleMatch) -> bool:
    """Tell "No. 20 people saw him" from "No. 2 pencils are required". Grades and ranks are small numbers."""
    is_count = found.precedes(_QUANTITY) or (found.precedes(_NUMBER_AND_PLURAL) and not found.precedes(r" (?:\d|10) "))
    return bool(is_count and found.follows(r"^[\"']?|[\"?] ?"))


def _before_number(found: RuleMatch) -> str | None:
    if found[1].lower() == "no" and _is_answer(found):
        return None
    return None if found.follows(r"\d ?") and found[1] in ("min", "sec", "pt") else _BEFORE_NUMBERS[found[1].lower()]


def _state(found: RuleMatch) -> str | None:
    ambiguous = found[0] in ("OK", "OR", "IN", "ME", "HI", "OH", "MD", "MA", "MS", "ID", "PA", "LA")
    is_state = found.precedes(r" \d{5}\b") or (not ambiguous and found.follows(r"\b[A-Z][a-z]+, "))
    return STATES[found[0]] if is_state else None


def _compass(found: RuleMatch) -> str | None:
    before_street = found.follows(r"\b\d+ ") and found.precedes(rf" \w+ (?:\w+ )?{_STREET_TYPE}\b")
    return _COMPASS[found[1]] if before_street or found.follows(rf"\b{_STREET_TYPE}\.? ") else None


_CAPITAL = r"\b[A-Z]"
_NOT_WORDS = [word for word in (*_ANYWHERE, *_LEAD_INS) if word.lower() not in ("ave", "esp", "bros", "corp", "sr")]

RULES = (
    Rule(
        rf"\b({any_of([*TITLES, *STREETS, 'MR', 'MRS', 'DR', *map(str.lower, _PLAIN_TITLES)])})\b(\.)?",
        _street_or_title,
        r"\w",
    ),
    Rule(rf"(?<![\w.])((?i:{any_of(_NOT_WORDS)})|Corp|Bros|Sr|(?:Ave|esp)(?=\.))\b\.?", _anywhere, r"\w"),
    Rule(rf"(?<![\w.'])((?i:{any_of(_BEFORE_NUMBERS)}))\.(?= ?[\d\0]| [IVX]+\b)", _before_number, r"\.."),
    Rule(r"\b(Apt|Ste|Rm|Vol|Fig|pp)(?= #?[\d\0])", _before_number),
    Rule(r"(?<=[\w.] )v\.?(?= [A-Z])", lambda _: "versus", " v"),
    Rule(r"\bCo\.(?!\w)", lambda found: "Company" if found.follows(r"[A-Z&]\S* |and ") else None, "Co"),
    Rule(rf"(?i)(?<![^\s(])(?:{any_of(_SLASHED)}(?![\w/])|w/(?=\w\w))", lambda found: _SLASHED[found[0].lower()], "/"),
    Rule(rf"\b{any_of(STATES)}\b", _state, _CAPITAL),
    Rule(rf"\b({any_of(_COMPASS)})\b\.?", _compass, _CAPITAL),
    # The period of an initial would be spoken as a pause. "A" keeps it, or it would be read as the article.
    Rule(r"(?<![\w.])([B-HJ-Z])\.(?= [A-Z])", lambda found: found[1], _CAPITAL),
)


CAPITALS_RULE = Rule(r"(?<![\w'\0])[A-Z][A-Z']*[A-Z](?![\w\0])", _lower_case_capitals, prefilter="[A-Z]{2}")
