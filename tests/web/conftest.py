import pytest

from tts.web.api.turns import Conversation


@pytest.fixture
def conversations(monkeypatch):
    """Record the server's side of each socket, in the order that they are opened.

    A test shortens `idle_seconds` on one of these after its set-up, so the set-up cannot time out on a slow machine.
    """
    opened, initialize = [], Conversation.__init__

    def record(conversation, *args):
        initialize(conversation, *args)
        opened.append(conversation)

    monkeypatch.setattr(Conversation, "__init__", record)
    return opened
