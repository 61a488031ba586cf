"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.report import render_report
from tts import settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL))
    if "pipecat" not in code  # those two frameworks are too large to be test dependencies
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example_runs_and_writes_its_files(language, code, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "sh":
        subprocess.run(code, shell=True, check=True, env=os.environ | {"PATH": str(Path(sys.executable).parent)})
    else:
        exec(code.replace("127.0.0.1:7860", server.url.removeprefix("http://")), {})
    assert {file.name for file in tmp_path.iterdir() if file.stat().st_size} == set(
        re.findall(r"\w+\.(?:wav|mp3|srt|vtt)", code)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_setting_is_documented():
    documented = set(re.findall(r"`((?:TTS|GRADIO)_\w+)`", (ROOT / "docs/use.md").read_text()))
    assert documented == set(map(settings.variable_of, settings.Settings.model_fields)) - {"SPACES_ZERO_GPU"}


def test_speed_page_matches_its_data():
    figures = json.loads((ROOT / "docs/speed.json").read_text())
    assert (ROOT / "docs/speed.md").read_text() == render_report(figures)
