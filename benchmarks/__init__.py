"""Speed and word error rate, beside the peers. Not part of the installed package."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Some benchmarks import onnxruntime before they import `tts`.
