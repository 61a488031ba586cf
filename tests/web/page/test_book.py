"""A whole book on the page."""

import re
from unittest.mock import Mock

import httpx
import pytest
from playwright.sync_api import expect
from support.page import choose_voice, click_word, download, marked, options_of, player, reload, state_is
from support.servers import eventually, is_idle, reports_truncation, running

from benchmarks.browser import speak, wait_until_generated
from benchmarks.texts import long_text
from tts.errors import BusyError, InputError
from tts.web.events import MAX_CHARACTERS
from tts.web.page.documents import split_chapter

IN_SMALL = "void Object.assign(shiftvoice.Prefetcher, { RANGE_SECONDS: 3, LOW_WATER_SECONDS: 3 })"
RECORD_HIGHLIGHTS = """(box) => {
  window.highlights = new Set();
  const record = () => box.querySelectorAll("mark").forEach((mark) => highlights.add(mark.textContent));
  new MutationObserver(record).observe(box, { childList: true, subtree: true });
}"""
LONG = "".join(f"<p>{long_text(20)}</p>" for _ in range(80))
BOOK = f"""<title>The Keeper</title><meta name="author" content="A. Writer"><nav>Home and away</nav>
<h1>The lamp</h1><p>Use a *star* or [brackets] &lt;b&gt;here.</p>{LONG}<p>It went out.</p>
<h1>The boat</h1><p>A boat came in.</p>{LONG}
<h1>The shore</h1><p>All were safe.</p>{LONG}"""


def test_book_chapters_are_generated_on_demand(page, server, tmp_path):
    (book := tmp_path / "keeper.html").write_text(BOOK)
    assert len(BOOK) > 2 * MAX_CHARACTERS
    page.evaluate(IN_SMALL)
    page.fill("#text", "My draft.")
    page.set_input_files("#document", book)
    expect(page.locator("#chapters span:first-child")).to_have_text(["The lamp", "The boat", "The shore"])
    expect(page.locator("#book-facts")).to_contain_text("A. Writer · 3 chapters")
    expect(page.locator("#left-out")).to_contain_text("menus and banners (3 words)")

    page.click("#chapters >> text=The shore")
    state_is(page, "playing")
    expect(page.locator(".sv-script")).to_contain_text("All were safe.")
    page.keyboard.press("Space")
    wait_until_generated(page)
    eventually(lambda: is_idle(server.url))
    assert 3 <= player(page, "prefetcher.seconds") < 30
    assert download(page)[0] == "The Keeper - The shore (partial).wav"

    page.keyboard.press("Home")
    page.keyboard.press("p")
    page.keyboard.press("p")
    shown = page.text_content(".sv-script").replace("\u2060", "")
    assert shown.startswith("The lampUse a *star* or [brackets] <b>here.") and "\\" not in shown
    click_word(page, "went")
    expect(page.locator("#chapters [aria-current]")).to_contain_text("The boat")  # by playing on
    expect(page.locator(".sv-chapter")).to_have_text("The boat")
    page.keyboard.press("Space")
    state_is(page, "paused")

    word = marked(page).text_content()
    reload(page)
    page.evaluate(IN_SMALL)
    expect(page.locator("#chapters [aria-current]")).to_contain_text("The boat")
    expect(marked(page)).to_contain_text(word)
    choose_voice(page, "John")
    page.click("#speak")
    page.wait_for_function("shiftvoice.player.session.timeline.options.voice == 'john'")
    assert player(page, "chapter.title") == "The boat"
    page.click("#stop")

    page.check("text=Keep menus and banners")
    expect(page.locator("#left-out")).to_be_hidden()
    page.click("#chapters button >> nth=0")
    expect(page.locator(".sv-script")).to_contain_text("Home and away")
    page.click("#edit")
    assert "Home and away" in page.input_value("#text")
    page.click("#undo")
    assert page.input_value("#text") == "My draft."


def test_pasted_novel_has_bounded_storage(page):
    page.evaluate(f"{IN_SMALL}; shiftvoice.Timeline.MAX_STORED_SECONDS = 1")
    page.evaluate("(text) => { document.querySelector('#text').value = text }", long_text(7500))
    page.click("#speak")
    state_is(page, "playing")
    page.keyboard.press("Space")
    expect(page.locator("#chapters li")).to_have_count(4)
    for _ in range(3):
        page.keyboard.press("n")
        wait_until_generated(page)
    chapters = player(page, "timeline.segments.map(({ from }) => timeline.chapterAt(from) == chapter)")
    assert chapters and all(chapters)
    page.wait_for_function(f"shiftvoice.Store.all('passage/').then((kept) => kept.length == {len(chapters)})")

    page.keyboard.press("9")
    wait_until_generated(page)
    in_memory = player(page, "timeline.segments.filter(({ chunks }) => chunks).map(({ to }) => to > charIndex)")
    assert in_memory and all(in_memory)
    page.click("#close-book")
    assert len(page.input_value("#text")) == len(long_text(7500))
    speak(page, "Short again.")
    expect(page.locator(".sv-script")).to_have_text("Short again.")


@pytest.mark.parametrize("unit", ["One two. ", "Para graph.\n\n", "你好。", "x"])
def test_split_chapter_keeps_limit_and_voice(unit):
    text = "[voice john] [voice breaking] " + unit * (250_000 // len(unit))
    parts = list(split_chapter(text, ["john"]))
    assert len(parts) == 3 and max(map(len, parts)) <= MAX_CHARACTERS
    assert all(part.startswith("[voice john] ") and part.endswith(unit) for part in parts)
    assert "".join(re.sub(r"^\[voice john] ", "", part) for part in parts) == text.removeprefix("[voice john] ")


def test_document_language_applies_until_overridden(page, tmp_path):
    def language_sent_by_speak():
        with page.expect_request("**/page/speak") as sent:
            page.click("#speak")
        wait_until_generated(page)
        return sent.value.post_data_json["request"]["language"]

    (book := tmp_path / "livre.html").write_text('<html lang="fr-CA"><p>Bonjour.</p></html>')
    page.set_input_files("#document", book)
    expect(page.locator("#language option:checked")).to_have_text("French (declared)")
    assert language_sent_by_speak() == "fr"
    expect(page.locator(".sv-player")).to_contain_text("does not speak")

    page.select_option("#language", label="English")
    assert language_sent_by_speak() == "en"
    expect(page.locator(".sv-error")).to_be_hidden()
    expect(page.locator(".sv-script")).to_have_text("Bonjour.")

    page.select_option("#language", index=0)
    page.click("#close-book")
    expect(page.locator("#language option:checked")).to_have_text("English (default)")
    page.fill("#text", "Hello.")
    assert language_sent_by_speak() == ""


def test_language_variant_ignores_document_language(server):
    files = {"file": ("livre.html", b'<html lang="fr"><p>Bonjour.</p></html>')}
    languages = httpx.post(f"{server.url}/gradio_api/page/document", files=files, timeout=60).json()["languages"]
    assert (languages["mini"], languages["pocket"], languages["pocket:german"]) == ("fr", "fr", "")


def test_page_shows_busy_language_and_truncation_messages(page, server, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tts.web.page.documents.open_in_subprocess", Mock(side_effect=BusyError("The server is busy.")))
    (book := tmp_path / "a.txt").write_text("Hello.")
    with page.expect_response("**/page/document") as reply:
        page.set_input_files("#document", book)
    assert reply.value.status == 429
    expect(page.locator("#source-note")).to_have_text("The server is busy.")

    with monkeypatch.context() as patch:
        patch.setattr(server.service.default, "start", Mock(side_effect=InputError("No French.", "language")))
        speak(page, "Bonjour.")
        expect(page.locator(".sv-error")).to_have_text("No French. On this page, choose another voice or language.")

    with reports_truncation(server, "page", monkeypatch, caplog):
        speak(page, "Hi.")
        expect(page.locator(".sv-notices")).to_contain_text("length cap")


@pytest.mark.usefixtures("no_pocket_and_any_piper_voice")
def test_language_chooses_a_voice_and_right_to_left_text_is_highlighted(visit, tmp_path):
    with running(model="auto") as server:
        page = visit(server.url)
        assert not [name for name in options_of(page, "#model") if "pl_PL" in name]
        page.select_option("#language", label="Polish")
        expect(page.locator("#model")).to_have_value("piper:pl_PL-gosia-medium")
        expect(page.locator("#licence")).to_have_attribute("href", re.compile("gosia/medium/MODEL_CARD$"))
        assert "piper:pl_PL-darkman-medium" in options_of(page, "#model")
        page.select_option("#language", index=0)
        expect(page.locator("#model")).to_have_value("mini")

        (book := tmp_path / "a.html").write_text('<html lang="ar"><p>مرحبا بالعالم، كيف حالك اليوم؟</p></html>')
        page.set_input_files("#document", book)
        expect(page.locator("#model")).to_have_value("piper:ar_JO-kareem-medium")
        page.eval_on_selector(".sv-script", RECORD_HIGHLIGHTS)
        page.click("#speak")
        page.wait_for_function("highlights.size >= 2")  # This voice plays at 16 kHz.
        assert page.evaluate("[...highlights].slice(0, 2)") == ["مرحبا", "بالعالم،"]
        page.click("#stop")
        page.evaluate("void (shiftvoice.player.seek = ({ charIndex }) => (window.clicked = charIndex))")
        click_word(page, "بالعالم")
        assert page.evaluate("clicked") == len("مرحبا ")

        # After a reload the model is still automatic, so a text in another language is not read as Arabic.
        reload(page)
        expect(page.locator("#model")).to_have_value("piper:ar_JO-kareem-medium")
        book.write_text('<html lang="hr"><p>Dobar dan.</p></html>')
        page.set_input_files("#document", book)
        expect(page.locator("#model")).to_have_value("mini")
        page.click("#speak")
        expect(page.locator(".sv-error")).to_contain_text("No model speaks the language Croatian")
