"""A released import path."""

from tts.zerogpu.worker import Order as Order
