"""Benchmarks of speed, audio quality and parity with other implementations. They are not part of the package."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Some benchmarks import onnxruntime before they import `tts`.
