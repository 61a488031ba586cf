"""Errors whose messages are written for users: each names a cause and a fix."""


class ShiftvoiceError(Exception):
    """The base of every error that a shell may show as it is."""


class InputError(ShiftvoiceError, ValueError):
    """The request cannot be served as it was made."""


class ModelError(ShiftvoiceError):
    """A model's files are missing, damaged or not what the code expects."""


class DownloadError(ModelError):
    """A file could not be fetched from the hub."""
