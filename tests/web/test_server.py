"""How the server starts and stops."""

import _thread
import signal
import threading
from unittest.mock import Mock

import pytest
from support.servers import running

from tts.web.page.layout import build_page
from tts.web.server import serve


def test_startup_sends_no_analytics_or_tunnel(monkeypatch):
    monkeypatch.delenv("GRADIO_ANALYTICS_ENABLED")
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    outgoing = Mock(side_effect=RuntimeError)
    for name in ("analytics._do_analytics_request", "analytics.version_check", "networking.setup_tunnel"):
        monkeypatch.setattr(f"gradio.{name}", outgoing)
    with running() as server:
        assert not outgoing.called and not server.page.config["analytics_enabled"]


def test_gradio_analytics_are_opt_in(server, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "True")
    monkeypatch.setattr("gradio.analytics._do_analytics_request", send := Mock())
    monkeypatch.setattr("gradio.analytics.version_check", Mock())
    assert build_page(server.service).analytics_enabled and send.called


@pytest.fixture
def signal_handlers_restored():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures("signal_handlers_restored")
def test_ctrl_c_is_noticed_before_next_sweep(server, monkeypatch):
    # Like Ctrl-C on Windows, `interrupt_main` marks the signal as pending and does not wake a blocked thread.
    ctrl_c, stand_in = threading.Timer(0.2, _thread.interrupt_main), Mock()
    monkeypatch.setattr("tts.web.server.print", lambda *args, **options: ctrl_c.start(), raising=False)
    monkeypatch.setattr("tts.web.server.Server", lambda service: stand_in)
    monkeypatch.setattr("tts.web.server.gc", Mock())
    monkeypatch.setattr("threading.Timer", Mock())  # The real one would end this process a little later.
    serve.__wrapped__(server.service)
    assert stand_in.stop.called and not stand_in.sweep.called
