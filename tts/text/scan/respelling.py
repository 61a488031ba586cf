"""Applies a pronunciation list to tokens."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from tts.text.characters import safe
from tts.text.scan.tokens import Event, Lookahead, Token

_ATOM = r"[^\W_]+|."  # entries match whole atoms, so "cat" is found in "cat's" but not in "catalogue"


@dataclass
class _Node:
    """A tree of the entries' lower-cased atoms: the cost of a match does not grow with the list."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    entries: dict[str, str] = field(default_factory=dict)

    def spoken(self, text: str) -> str | None:
        """An entry in capitals matches only capitals, or "US" would catch "us"."""
        loose = (spoken for written, spoken in self.entries.items() if not written.isupper())
        return self.entries[text] if text in self.entries else next(loose, None)


def respell(events: Iterator[Event], entries: Mapping[str, str], tidy: Callable[[str], str]) -> Iterator[Event]:
    """`events` with the longest entry at each place applied. `tidy` is what the tokens' text has been through."""
    root = _tree(entries, tidy)
    ahead = Lookahead(events)
    for event in ahead:
        yield _respell_token(event, root, ahead) if isinstance(event, Token) else event


def _tree(entries: Mapping[str, str], tidy: Callable[[str], str]) -> _Node:
    root = _Node()
    for entry in entries.items():
        written, spoken = (" ".join(tidy(safe(word)) for word in side.split()) for side in entry)
        node = root
        for atom in re.findall(_ATOM, written):
            node = node.children.setdefault(atom.lower(), _Node())
        node.entries[written] = spoken
    return root


def _respell_token(token: Token, root: _Node, ahead: Lookahead) -> Token:
    """Takes from `ahead` the further tokens that a phrase covers."""
    done = ""
    rest = token.text
    for _ in range(len(rest)):  # bounded, so that overlapping phrases cannot chain into one huge token
        if not rest:
            break
        if found := _longest_entry(rest, root, ahead):
            spoken, covered, rest = found
            done += f" {spoken}" if done[-1:].isalnum() else spoken
            done += " " if rest[:1].isalnum() else ""
            for last in covered:
                next(ahead)
                token = Token(f"{token.written} {last.written}", "", token.start, last.end, last.spaced)
        else:
            atom = next(re.finditer(_ATOM, rest))[0]
            done, rest = done + atom, rest[len(atom) :]
    return replace(token, text=done + rest)


def _longest_entry(text: str, root: _Node, ahead: Lookahead) -> tuple[str, list[Token], str] | None:
    """The spoken form, the further tokens that the entry covers, and what is left of the last token."""
    best = None
    node = root
    covered: list[Token] = []
    matched = ""
    while True:
        for atom in re.finditer(_ATOM, text):
            if atom[0].lower() not in node.children:
                return best
            node = node.children[atom[0].lower()]
            matched += atom[0]
            if (spoken := node.spoken(matched)) is not None:
                best = spoken, covered.copy(), text[atom.end() :]
        if " " not in node.children or (following := ahead.token(len(covered))) is None:
            return best
        covered.append(following)
        text = " " + following.text
