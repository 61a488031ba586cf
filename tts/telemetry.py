"""Turns off the telemetry that our dependencies send by default."""

import os
import sys

OPT_OUTS = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "GRADIO_ANALYTICS_ENABLED": "False"}


def disable_by_default() -> None:
    """Set each opt-out variable that the user has not set. Child processes inherit them."""
    # huggingface_hub reads its variable once, and a program may have imported it before this package.
    if "HF_HUB_DISABLE_TELEMETRY" not in os.environ and (constants := sys.modules.get("huggingface_hub.constants")):
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    for variable, value in OPT_OUTS.items():
        os.environ.setdefault(variable, value)
