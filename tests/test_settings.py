import subprocess
import sys

import pytest

from tts.errors import InputError
from tts.settings import Settings


@pytest.mark.parametrize(
    ("variable", "text", "fix"),
    [
        ("TTS_BATCH_SIZES", "1,0", "greater than 0"),
        ("TTS_COMPILE", "yes", "'aot', 'jit' or 'off'"),
        ("TTS_IDLE_SECONDS", "nan", "greater than 0"),
        ("TTS_MAX_WAIT_SECONDS", "-1", "equal to 0"),
        ("TTS_VOICE_MAP", "alloy", "alloy=john"),
        ("GRADIO_SERVER_PORT", "http", "integer"),
    ],
)
def test_bad_variable_is_named_with_fix(monkeypatch, variable, text, fix):
    monkeypatch.setenv(variable, text)
    with pytest.raises(InputError, match=f"{variable} .*{fix}"):
        Settings.from_env()


def test_override_replaces_variable_and_is_validated(monkeypatch):
    monkeypatch.setenv("TTS_PRECISION", "odd")
    monkeypatch.setenv("TTS_PORT", "tcp://set-by-kubernetes")
    assert Settings.from_env(precision="fast", model=None).precision == "fast"
    with pytest.raises(InputError, match="precision cannot be 'best'"):
        Settings.from_env(precision="best")


def test_import_tts_does_not_load_pydantic():
    subprocess.run([sys.executable, "-c", "import sys, tts; assert 'pydantic' not in sys.modules"], check=True)
