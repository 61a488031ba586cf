"""The manual's examples run. Those of one page run in order, in one folder, as a reader would type them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.documents import listed, write_epub, write_pdf
from support.manual import PAGES, blocks_of, page_id
from support.signals import as_file, hum

TESTED_ELSEWHERE = "deployment.md"  # See test_deployment.py.
FILE_NAME = r"\w+\.(?:wav|mp3|ulaw|m4b|srt|vtt|txt)\b"


def examples_of(page):
    blocks = blocks_of(page)
    return [each for each in blocks if each.language in ("sh", "python") and not each.comment.startswith("not run: ")]


def write_inputs(folder):
    texts = {
        "one.xhtml": "Siobhan opened the door. “Who is there?” asked Siobhan. “Aoife!”",
        "two.xhtml": "Nobody was there.",
    }
    pages = {name: f"<h1>Chapter {number}</h1><p>{text}</p>" for number, (name, text) in enumerate(texts.items(), 1)}
    write_epub(folder / "novel.epub", pages, [listed(name, f"Chapter {n}") for n, name in enumerate(pages, 1)])
    write_pdf(folder / "paper.pdf", [[(72, 700, 12, "The results were good.")]])
    (folder / "talk.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nHello.\n")
    (folder / "clip.wav").write_bytes(as_file(hum(2)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_of(page) and page.name != TESTED_ELSEWHERE], ids=page_id
)
def test_examples_run_and_write_their_files(page, server, request, tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices"))
    for comment, language, code in examples_of(page):
        model = request.getfixturevalue("tiny_folder") if comment == "run with: pocket" else "mini"
        monkeypatch.setenv("TTS_MODEL", str(model))
        code = code.replace("http://127.0.0.1:7860", server.url).replace(":7860", f":{server.page.server_port}")
        inputs = ["clip.wav", *re.findall(r"--(?:file|pronunciations) (\S+)", code)]
        outputs = [tmp_path / name for name in re.findall(FILE_NAME, code) if name not in inputs]
        for file in outputs:
            file.unlink(missing_ok=True)
        if language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
        else:
            exec(code, {})
        assert [file for file in outputs if not file.stat().st_size] == []
        assert all(any((tmp_path / folder).iterdir()) for folder in re.findall(r"-o (\w+/)", code))


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_example_with_mini_voice_names_its_model(page):
    """The examples run with mini here, but a reader's default is Pocket, which has other voices."""
    for example in examples_of(page):
        assert "mini" in example.code or not re.search("john|ljspeech", example.code)


def test_seed_repeats_except_for_streamed_text(mini):
    """The guide says that streamed text speaks its first clause separately."""
    text = "When the train came in, nobody was waiting."
    whole = mini.speak(text, seed=1).samples
    assert np.array_equal(whole, np.concatenate([chunk.samples for chunk in mini.stream(text, seed=1)]))
    assert not np.array_equal(whole, mini.speak(iter([text]), seed=1).samples)
