"""What users are told. An error names a cause and a fix; a notice comes with speech that was made all the same."""

from typing import Literal, Self

# A lesser model, a slower path, the CPU in place of a GPU or ahead of it, text that was left out, speech that was cut
# or silent, and an option that the model cannot follow.
NoticeKind = Literal["model", "path", "cpu", "cpu first", "unread", "capped", "ignored"]


class Notice(str):
    kind: NoticeKind

    def __new__(cls, text: str, kind: NoticeKind = "path") -> Self:
        notice = super().__new__(cls, text)
        notice.kind = kind
        return notice


class ShiftvoiceError(Exception):
    """The base of every error that a shell may show as it is."""


class InputError(ShiftvoiceError, ValueError):
    """The request cannot be served as it was made."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option  # the one at fault, where that is known


class UnwritablePathError(InputError):
    """A path cannot be written. The user chose it on the command line, but on a server it is the operator's."""


class ModelError(ShiftvoiceError):
    """A model's files are missing, damaged or not what the code expects."""


class DownloadError(ModelError):
    """A file could not be fetched from the hub."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # the hub's HTTP status, if it answered


class SynthesisError(ShiftvoiceError):
    """Speech ended before the text did, through no fault of the request."""


class SpeechCancelledError(SynthesisError):
    """The speech was stopped by its `cancel`, and nothing went wrong."""

    def __init__(self, message: str = "The speech was stopped before it was complete.") -> None:
        super().__init__(message)


class BusyError(ShiftvoiceError):
    """The server takes no more requests just now."""

    def __init__(self, message: str, draining: bool = False) -> None:
        super().__init__(message)
        self.draining = draining
