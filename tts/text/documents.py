"""A released import path."""

from tts.documents import read_document as read_document
