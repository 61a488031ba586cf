"""Download a model and all its voices for offline use."""

import argparse

from tts.models.base import Model
from tts.models.registry import FALLBACK_MODEL, open_model, with_fallback
from tts.settings import Settings


def run(args: argparse.Namespace, settings: Settings) -> None:
    ready, _ = with_fallback(settings.model, _fetch)
    if settings.model == "auto" and ready != FALLBACK_MODEL:
        _fetch(open_model(FALLBACK_MODEL))


def _fetch(model: Model) -> str:
    """Load the model and its voices, which downloads exactly the files that speech needs and verifies them."""
    network, voices = model.load_network(), model.preset_names()
    model.tokenize("Ready.")
    for voice in voices:
        if voice not in model.designed_presets:  # Those need no further files.
            model.encode_preset(network, voice)
    print(f"{model.name} and its {len(voices)} voices now work with no network.")
    return model.name
