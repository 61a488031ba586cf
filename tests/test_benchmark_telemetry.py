"""Some benchmarks import onnxruntime, whose telemetry is on by default, before they import the product."""

import os
import subprocess
import sys
from pathlib import Path


def test_benchmarks_disable_ort_telemetry():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", "import benchmarks, os; print(os.environ.get('ORT_DISABLE_TELEMETRY'))"]
    assert subprocess.check_output(command, env=environment, cwd=Path(__file__).parent.parent, text=True) == "1\n"
