"""Importing the package opts out of its dependencies' telemetry. These programs open no connection."""

import os
import subprocess
import sys

import pytest

VARIABLES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "GRADIO_ANALYTICS_ENABLED")
REPORT = """
import os
from huggingface_hub import constants
print(os.environ.get("ORT_DISABLE_TELEMETRY"), constants.HF_HUB_DISABLE_TELEMETRY)
print(os.environ.get("GRADIO_ANALYTICS_ENABLED"))
"""


def report(imports, **variables):
    unset = (*VARIABLES, "DISABLE_TELEMETRY", "DO_NOT_TRACK")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    return subprocess.check_output([sys.executable, "-c", imports + REPORT], env=environment, text=True).split()


@pytest.mark.parametrize("imports", ["import tts", "import huggingface_hub.constants, tts"])
def test_telemetry_is_off_by_default(imports):
    assert report(imports) == ["1", "True", "False"]


def test_user_can_enable_telemetry():
    assert report("import tts", **dict(zip(VARIABLES, ("0", "0", "True"), strict=True))) == ["0", "False", "True"]
