"""List a model's voices, or the models that speak a language."""

import argparse
from collections.abc import Sequence

from tts.cli.speaking import tell
from tts.errors import DownloadError, InputError
from tts.models.base import NON_COMMERCIAL
from tts.models.registry import LISTED, open_for_text, open_model, voice_models
from tts.settings import Settings
from tts.synthesis.languages import models_speaking, no_model_message
from tts.text.languages import language_code
from tts.voices.catalogue import Catalogue

OTHER_LICENCES = "see docs/reference/models.md"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--language", help="list the models for a language, such as pl or Polish, the best first")


def run(args: argparse.Namespace, settings: Settings) -> None:
    if args.language and args.model:
        raise InputError("Give --language to list the models for a language, or --model to list one model's voices.")
    rows = _model_rows(language_code(args.language)) if args.language else _voice_rows(settings)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _voice_rows(settings: Settings) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [("VOICE", "LANGUAGE", "LICENCE", "CREDIT")]
    for voice in Catalogue(open_for_text(settings.model), settings.voices_dir).voices():
        licence = voice.licence + (f" ({voice.terms})" if voice.terms else "")
        rows.append((voice.name, voice.language, licence, voice.credit if voice.built_in else "your own"))
    return rows


def _model_rows(language: str) -> list[Sequence[str]]:
    try:
        names = [*voice_models(), *LISTED]
    except DownloadError as error:
        tell(f"Piper's voices are not listed. {error}")
        names = [name for name in LISTED if not open_model(name).default_configs]
    if not (models := list(map(open_model, models_speaking(language, names)))):
        raise InputError(no_model_message(language))
    rows: list[Sequence[str]] = [("MODEL", "QUALITY", "VOICES", "LICENCE")]
    for model in sorted(models, key=lambda model: model.commercial is False):
        licence = (model.licence_url or OTHER_LICENCES) + f" ({NON_COMMERCIAL})" * (model.commercial is False)
        rows.append((model.name, model.quality, str(len(model.preset_names())), licence))
    return rows
