"""Errors and notices for users. An error names a cause and a fix. A notice comes with speech that still succeeded."""

from typing import Literal, Self

NoticeKind = Literal["model", "path", "cpu", "cpu first", "unread", "capped", "ignored", "overrun"]


class Notice(str):
    """A string with a message for the user, about speech that still succeeded.

    Attributes:
        kind: The cause. `model`: a fallback model is in use. `path`: an optimization is unavailable, so speech is
            slower. `cpu`: the GPU was unavailable. `cpu first`: the GPU was late. `unread`: text was left out.
            `capped`: a segment was truncated or silent. `ignored`: an option or a tag had no effect.
            `overrun`: a subtitle's speech does not fit its time.
    """

    kind: NoticeKind

    def __new__(cls, text: str, kind: NoticeKind = "path") -> Self:
        notice = super().__new__(cls, text)
        notice.kind = kind
        return notice


class ShiftvoiceError(Exception):
    """The base class of every error whose message is safe to show to a user."""


class InputError(ShiftvoiceError, ValueError):
    """The request, an option or an input file is invalid."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option  # The name of the invalid option, if that is known.


class UnwritablePathError(InputError):
    """A path cannot be written. The user chose it on the command line, but on a server it is the operator's."""


class ModelError(ShiftvoiceError):
    """A model's files are missing, damaged or not what the code expects."""


class DownloadError(ModelError):
    """A file could not be fetched from the hub."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # The hub's HTTP status, if it answered.


class SynthesisError(ShiftvoiceError):
    """Speech ended before the text did, through no fault of the request."""


class DesignError(SynthesisError):
    """The model did not read a voice's sample properly. The same seed will fail again."""


class SpeechCancelledError(SynthesisError):
    """The speech was stopped by a call to its `cancel`."""

    def __init__(self, message: str = "The speech was stopped before it was complete.") -> None:
        super().__init__(message)


class BusyError(ShiftvoiceError):
    """The server is at capacity, or is shutting down (`draining`)."""

    def __init__(self, message: str, draining: bool = False) -> None:
        super().__init__(message)
        self.draining = draining
