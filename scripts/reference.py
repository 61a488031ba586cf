"""Renders the reference for the commands, the Python API and the settings as Markdown, from their source."""

import argparse
import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

from benchmarks.markdown import table
from tts.cli import build_parser
from tts.settings import Settings, variable_of

# The public names, each with the members to describe. Whatever is listed here must keep working in later releases.
PYTHON_API = {
    "tts.load": "",
    "tts.Synthesizer": "stream speak speak_many voices clone design warm_up close path capacity notices",
    "tts.Speech": "cancel close place_in_line pace",
    "tts.voices.manifests.Voice": "",
    "tts.Chunk": "seconds",
    "tts.Audio": "save save_captions",
    "tts.Transcript": "add words said",
    "tts.audio.captions.Mark": "",
    "tts.errors.Notice": "",
    "tts.make_audiobook": "",
    "tts.books.Audiobook": "",
    "tts.books.Progress": "",
    "tts.books.Doubt": "",
    "tts.books.find_hard_words": "",
    "tts.books.HardWord": "",
    "tts.books.speak_words": "",
    "tts.books.export_script": "",
    "tts.books.speak_subtitles": "",
    "tts.documents.open_document": "",
    "tts.documents.read_document": "",
    "tts.documents.Document": "text notice",
    "tts.documents.Chapter": "",
    "tts.text.read": "",
    "tts.text.read_stream": "",
    "tts.text.TextOptions": "",
    "tts.text.Sentence": "",
    "tts.text.Word": "",
    "tts.text.Pause": "",
    "tts.text.voices_named": "",
    "tts.text.warm_up": "",
    "tts.text.fit.fit": "",
    "tts.text.pronunciations.load_pronunciations": "",
    "tts.text.pronunciations.parse_pronunciations": "",
    "tts.cache.StaticShiftKVCache": "",
    "tts.cache.make_fixed_attention_mask": "",
    "tts.ShiftvoiceError": "",
    "tts.InputError": "",
    "tts.ModelError": "",
    "tts.SynthesisError": "",
    "tts.SpeechCancelledError": "",
    "tts.errors.BusyError": "",
}
DOCSTRING_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Example):\n((?:    .*\n?)+)", re.MULTILINE)


def commands() -> str:
    """Return a section for each subcommand. argparse has no public way to list its arguments."""
    (subcommands,) = (each for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    sections = []
    for name, parser in subcommands.choices.items():
        actions = [each for each in parser._actions if each.dest != "help"]
        actions.sort(key=lambda action: bool(action.option_strings))
        rows = [(f"`{_usage(action)}`", action.help) for action in actions]
        sections.append(f"## shiftvoice {name}\n\n{parser.description}\n\n{table(('Argument', 'Meaning'), rows)}")
    return "\n\n".join(sections)


def _usage(action: argparse.Action) -> str:
    value = "{" + ",".join(action.choices) + "}" if action.choices else action.metavar or action.dest.upper()
    return f"{', '.join(action.option_strings)} {'' if action.nargs == 0 else value}".strip()


def settings_table() -> str:
    """Return a row for each setting. Python discards the docstring after a field, so this parses the source."""
    (definition,) = (node for node in ast.parse(inspect.getsource(Settings)).body if isinstance(node, ast.ClassDef))
    rows = []
    for field, docstring in pairwise(definition.body):
        match field, docstring:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                default = _format_default(Settings.model_fields[name].default)
                rows.append((f"`{variable_of(name)}`", default, " ".join(text.split())))
    return table(("Variable", "Default", "Meaning"), rows)


def _format_default(value: object) -> str:
    """Return "" for a default that is unset or computed. The setting's description explains those."""
    if isinstance(value, int | float):
        return f"`{value:g}`"
    return f"`{value}`" if isinstance(value, str) else ""


def python_api() -> str:
    sections = []
    for name, members in PYTHON_API.items():
        owner = resolve_name(name)
        sections.append(f"## {name}\n\n{_describe(name, owner)}")
        for member in members.split():
            sections.append(f"### {owner.__name__}.{member}\n\n{_describe(member, getattr(owner, member))}")
    return "\n\n".join(sections)


def _describe(name: str, value: Any) -> str:
    """Return the signature, where a caller needs it, and the docstring."""
    docstring = inspect.getdoc(value)
    if not docstring:
        raise ValueError(f"{name} is public, so it needs a docstring.")
    text = DOCSTRING_SECTION.sub(lambda match: _format_section(match[1], textwrap.dedent(match[2])), docstring).strip()
    if inspect.isfunction(value) or "\nArgs:" in docstring:
        return f"`{name}{_signature(value)}`\n\n{text}"
    if dataclasses.is_dataclass(value) and "\nAttributes:" not in docstring:
        return f"{text}\n\nFields: {', '.join(f'`{field.name}`' for field in dataclasses.fields(value))}."
    return text


def _signature(function: Any) -> str:
    """Return the parameters without their types. A default that is not a plain value is shown as `...`."""

    def parameters() -> Iterator[inspect.Parameter]:
        for each in inspect.signature(function).parameters.values():
            is_plain = each.default is each.empty or isinstance(each.default, str | int | float | tuple | None)
            if each.name != "self":
                yield each.replace(annotation=each.empty, default=each.default if is_plain else ...)

    return str(inspect.Signature(list(parameters()))).replace("Ellipsis", "...")


def _format_section(title: str, body: str) -> str:
    """Convert one section of a Google-style docstring to Markdown."""
    if title == "Example":
        return f"```python\nimport tts\n\n{body.strip()}\n```\n"
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}\n"
    entries = (" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?=\S)", body.strip()))
    return f"**{title}:**\n\n" + "".join(f"- `{name}`: {text}\n" for name, _, text in entries)
