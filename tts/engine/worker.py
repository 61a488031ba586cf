"""A released import path."""

from tts.zerogpu.order import Order as Order
