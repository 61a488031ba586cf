"""Reads a `tokenizer.json`, and encodes users' text so that it never becomes a special token."""

from collections.abc import Iterable

from tokenizers import Tokenizer

from tts.models.common.repository import Repository

TOKENIZER = "tokenizer.json"


class TextTokenizer:
    """A BPE tokenizer with byte fallback. It adds no tokens of its own. It is thread-safe.

    Args:
        files: The checkpoint's files.
        reserved: The ids of any control tokens that the file may not declare as added tokens.
    """

    def __init__(self, files: Repository, reserved: Iterable[int] = ()) -> None:
        self._files, self._file = files, files.file(TOKENIZER)
        try:
            self._tokenizer = Tokenizer.from_file(str(self._file))
        except Exception as error:  # The library raises plain `Exception`.
            files.reject(self._file, error)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._reserved = {*self._tokenizer.get_added_tokens_decoder(), *reserved}

    def encode(self, text: str) -> tuple[int, ...]:
        """Return the ids of `text`. Where it spells a special token, they are the ids of its single characters."""
        tokens: list[int] = []
        for token in self._tokenizer.encode(text, add_special_tokens=False).ids:
            piece = str(self._tokenizer.id_to_token(token))
            tokens += self._by_character(piece) if token in self._reserved else self._split(token, piece)
        return tuple(tokens)

    def id_of(self, special: str) -> int:
        if (token := self._tokenizer.token_to_id(special)) is None:
            self._files.reject(self._file, f"it has no token {special}")
        return token

    def _split(self, token: int, piece: str) -> list[int]:
        """Return the ids for an ordinary token. A model that was trained on smaller pieces overrides this."""
        return [token]

    def _by_character(self, piece: str) -> list[int]:
        return [token.id for character in piece for token in self._tokenizer.model.tokenize(character)]
