"""Imports run one way, and the heavy libraries stay where they belong."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# A part may import only those before it.
ORDER = [
    "version", "telemetry", "imports", "errors", "files", "settings", "spacing", "audio",
    "text", "text.scan", "text.split", "text.normalize", "text.sentences", "text.reader", "text.live",
    "text.__init__",
    "documents", "cache", "layers", "backends",
    "models", "engine", "compilation", "voices", "synthesis", "zerogpu", "books", "web", "cli", "__main__", "__init__",
]  # fmt: skip
CONFINED = {
    "spaces": (),
    "gradio": ("web", "zerogpu"),
    "fastapi": ("web",),
    "torch": ("cache", "layers", "backends", "models", "engine", "compilation", "synthesis", "zerogpu"),
}


def part_of(module):
    return max((part for part in ORDER if f"{module}.".startswith(f"{part}.")), key=len)


@pytest.mark.parametrize("file", sorted((ROOT / "tts").rglob("*.py")), ids=lambda file: str(file.relative_to(ROOT)))
def test_imports_follow_layer_order(file):
    own = part_of(".".join(file.relative_to(ROOT / "tts").with_suffix("").parts))
    nodes = list(ast.walk(ast.parse(file.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        f"{node.module}.{alias.name}" for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    ]
    for name in names:
        top, _, rest = name.partition(".")
        assert own in CONFINED.get(top, (own,)), name
        assert top != "tts" or ORDER.index(part_of(rest)) <= ORDER.index(own), name
        assert top not in ("training", "benchmarks", "pocket_tts"), name
