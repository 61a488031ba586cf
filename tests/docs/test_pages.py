"""The manual's links lead somewhere, and its reference matches the source."""

import re
from urllib.parse import urldefrag

import httpx
import pytest
from gradio_client import Client
from support.manual import BLOCK, PAGES, ROOT, page_id

import tts
from scripts import generate_docs, reference
from tts import settings
from tts.audio.formats import FORMATS
from tts.documents import OMISSIONS, SUFFIXES
from tts.text import TextOptions, read
from tts.web.api.speech import SpeechOptions


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def links_of(page):
    """Return each relative link as a path and an anchor."""
    links = map(urldefrag, re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)))
    return [((page.parent / path).resolve() if path else page.resolve(), anchor) for path, anchor in links]


def anchors_of(page):
    """Return the anchors that GitHub derives from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def reference_page(name):
    return (ROOT / "docs/reference" / f"{name}.md").read_text()


def missing_from(name, terms):
    return [term for term in terms if f"`{term}`" not in reference_page(name)]


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_and_anchors_resolve(page):
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name}#{anchor}"


def test_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links_of(ROOT / "README.md")}


def test_pages_named_in_source_exist():
    sources = [file for folder in ("tts", "benchmarks", "training") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in sources for name in re.findall(r"docs/[\w/-]+\.\w+", file.read_text())}
    assert "docs/troubleshooting.md" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_generated_parts_are_current(page):
    assert page.read_text() == generate_docs.updated(page.read_text()), "Run `make docs`."


def test_settings_match_source():
    variables = set(map(settings.variable_of, settings.Settings.model_fields))
    assert missing_from("settings", variables) == []
    assert {name for page in PAGES for name in re.findall(r"\bTTS_[A-Z_]+", page.read_text())} <= variables


def test_python_reference_covers_exports():
    assert {name for name in tts.__all__ if f"tts.{name}" not in reference.PYTHON_API} == {"FLUSH", "__version__"}


def test_formats_match_source():
    assert missing_from("cli", FORMATS) == []
    assert missing_from("documents", [*SUFFIXES, *OMISSIONS]) == []


def test_http_reference_matches_server(server):
    text = reference_page("http")
    routes = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    assert [route for route in routes if route.partition("{")[0] not in text] == []
    assert missing_from("http", SpeechOptions.model_fields) == []

    endpoints = Client(server.url, verbose=False).view_api(return_format="dict")["named_endpoints"]
    assert missing_from("http", endpoints) == []
    (row,) = re.findall(r"^\| `/speak` \|([^|]*)", text, re.MULTILINE)
    assert re.findall(r"`(\w+)`", row) == [each["parameter_name"] for each in endpoints["/speak"]["parameters"]]

    metrics = re.findall(r"^# TYPE tts_(\w+)", httpx.get(f"{server.url}/metrics").text, re.MULTILINE)
    assert metrics and missing_from("http", [name for name in metrics if not name.endswith("_created")]) == []


def test_number_table_matches_front_end():
    rows = re.findall(r"^\| `(\w\w)` \| `(.+)` \| (.+) \|$", reference_page("text"), re.MULTILINE)
    assert len(rows) > 10
    for language, written, spoken in rows:
        assert " ".join(sentence.spoken for sentence in read(written, TextOptions(language))).rstrip(".") == spoken
