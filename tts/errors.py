"""Errors whose messages are written for users: each names a cause and a fix."""


class ShiftvoiceError(Exception):
    """The base of every error that a shell may show as it is."""


class InputError(ShiftvoiceError, ValueError):
    """The request cannot be served as it was made."""


class ModelError(ShiftvoiceError):
    """A model's files are missing, damaged or not what the code expects."""


class DownloadError(ModelError):
    """A file could not be fetched from the hub."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # the hub's HTTP status, if it answered


class SynthesisError(ShiftvoiceError):
    """Speech ended before the text did, through no fault of the request."""


class BusyError(ShiftvoiceError):
    """The server takes no more requests just now."""

    def __init__(self, message: str, draining: bool = False) -> None:
        super().__init__(message)
        self.draining = draining
