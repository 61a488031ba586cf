"""What the page stores, forgets and loads, and how a browser sends the key, in a real browser."""

import logging
import re
from unittest.mock import Mock

import numpy as np
import pytest
from playwright.sync_api import expect
from support.page import choose_voice, clone, download, marked, open_tab, voice_is
from support.servers import eventually
from support.signals import as_file, hum

from benchmarks.browser import wait_until_ready
from tts.errors import BusyError

EXAMPLE = re.compile("^The lighthouse")
# The layout in which release 0.1 stored a visitor's text, document, speech, place and cloned voice.
STORE_AS_RELEASE_0_1 = """async (clip) => {
  localStorage.setItem("shiftvoice/form", JSON.stringify({ text: "My secret." }));
  localStorage.setItem("shiftvoice/place", JSON.stringify({ id: "2", place: 13 }));
  const opening = indexedDB.open("shiftvoice");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const transaction = opening.result.transaction("files", "readwrite");
  const files = transaction.objectStore("files");
  const chapters = [{ title: "One", text: "Hello.", matter: "body" }, { title: "Two", text: "Go on. Stop.", matter: "body" }];
  const file = new File(["Hello."], "old.txt");
  files.put({ id: "1", title: "Old book", author: "", chapters, notice: "", omissions: {}, keep: [], file }, "book");
  const options = { voice: "long", model: "tiny", seed: "4", instructions: "", language: "", normalize: true };
  Object.assign(options, { pronunciations: "", speed: 1, temperature: null });
  files.put({ id: "2", book: "1", title: "Old book", chapters, options }, "reading");
  const words = [{ text: "Stop.", start: 0, end: 0.5, first: 13, last: 18, sentence: 7 }];
  const audio = { rate: 24000, length: 12000, peaks: [900], chunks: null, blob: new Blob([new Int16Array(12000).fill(900)]) };
  files.put({ from: 13, to: 18, first: 13, last: 18, marks: words, words, complete: true, ...audio }, "passage/2/13");
  const voice = { id: "own/3", model: "tiny", family: "pocket", name: "clone-0", transcript: "" };
  files.put({ ...voice, clip: new Blob([new Uint8Array(clip)]) }, "voice/own/3");
  await new Promise((resolve) => (transaction.oncomplete = resolve));
}"""  # noqa: E501
ALL_STORED = """async () => {
  const records = [];
  for (const { name } of await indexedDB.databases()) {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open(name));
    records.push(...(await done(database.transaction("files").objectStore("files").getAll())));
  }
  return { records, notes: JSON.stringify([localStorage, sessionStorage]) };
}"""
OPEN_SOCKET = """([url, protocols]) => new Promise((resolve) => {
  const socket = new WebSocket(url, protocols);
  socket.onopen = () => resolve(socket.protocol, socket.close());
  socket.onerror = () => resolve("refused");
})"""


def open_blank_tab(context, server):
    """Open a tab that has the page's origin, and so its storage, but none of its scripts."""
    tab = context.new_page()
    tab.goto(f"{server.url}/health")
    return tab


def test_storage_of_the_last_release_opens(browser, pocket_server):
    with browser.new_context() as context:
        open_blank_tab(context, pocket_server).evaluate(STORE_AS_RELEASE_0_1, list(as_file(hum(1.3))))
        for _ in range(2):  # The second tab finds what the first has migrated.
            page = open_tab(context, pocket_server.url)
            expect(page.locator("#chapters [aria-current]")).to_contain_text("Two")
            expect(marked(page)).to_have_text("Stop.")
            expect(page.locator(".sv-outdated")).to_be_hidden()
            assert download(page)[1][44:] == np.full(12_000, 900, "<i2").tobytes()
        page.click("#close-book")
        assert page.input_value("#text") == "My secret."
        choose_voice(page, "Your voice 1")
        page.click("#speak")
        expect(page.locator(".sv-speaker")).to_have_text("Your voice 1")


def test_forget_clears_tabs_and_server_clones(browser, pocket_server, tmp_path, monkeypatch):
    (clip := tmp_path / "me.wav").write_bytes(as_file(hum(1.2)))
    clones = pocket_server.service.default.library.unsaved_clones.clips
    url, others = pocket_server.url, set(clones)
    with browser.new_context() as context:
        away = open_blank_tab(context, pocket_server)  # This tab has left the page, so it gets no event.
        away.evaluate(STORE_AS_RELEASE_0_1, [])
        away.evaluate("sessionStorage.setItem('shiftvoice/form', localStorage.getItem('shiftvoice/form'))")
        first, second = open_tab(context, url), open_tab(context, url)
        for tab in (first, second):
            expect(tab.locator("#book-title")).to_have_text("Old book")
            expect(tab.locator("#text")).to_have_value("My secret.")
        clone(first, clip)
        voice_is(first, "Your voice 2")
        assert len(set(clones) - others) == 1

        second.on("dialog", lambda dialog: dialog.accept())
        monkeypatch.setattr(pocket_server.service.models.cache, "forget_clone", Mock(side_effect=BusyError("Busy.")))
        second.click("#forget")
        expect(first.locator("#text")).to_have_value(EXAMPLE)
        expect(second.locator("#forget-note")).to_contain_text("still has your cloned voices")
        wait_until_ready(first)
        monkeypatch.undo()
        second.reload()  # The deletion is repeated, although the page that tried it is gone.
        expect(second.locator("#text")).to_have_value(EXAMPLE)
        eventually(lambda: set(clones) <= others)

        away.goto(url)
        for tab in (away, first, second):
            wait_until_ready(tab)
            expect(tab.locator("#text")).to_have_value(EXAMPLE)
            stored = tab.evaluate(ALL_STORED)
            assert stored["records"] == [] and "secret" not in stored["notes"]


@pytest.mark.parametrize("path", ["/v1/realtime", "/v1/audio/speech/stream"])
def test_browser_sends_key_as_subprotocol(browser, server, configure, caplog, path):
    caplog.set_level(logging.DEBUG, "tts")
    url = server.url.replace("http", "ws") + path
    with browser.new_context() as context:
        tab = open_blank_tab(context, server)
        assert tab.evaluate(OPEN_SOCKET, [url, ["realtime", "openai-insecure-api-key.unused"]]) == "realtime"
        configure(api_key="s3cret")
        assert tab.evaluate(OPEN_SOCKET, [url, ["openai-insecure-api-key.s3cret", "realtime"]]) == "realtime"
        assert tab.evaluate(OPEN_SOCKET, [url, ["realtime", "openai-insecure-api-key.s3cre"]]) == "refused"
    assert "s3cre" not in caplog.text


def test_pages_load_nothing_from_other_hosts(browser, server):
    urls = []
    with browser.new_context() as context:
        context.on("request", lambda request: urls.append(request.url))
        tab = open_tab(context, server.url)
        tab.click("footer >> text=Use via API")
        tab.get_by_text("Python", exact=True).click()
        expect(tab.get_by_text("/speak_with_captions").first).to_be_visible()
        tab.goto(f"{server.url}/gradio_api/mcp/")
        tab.goto(f"{server.url}/docs")
        assert [url for url in urls if not url.startswith((server.url, "data:", "blob:"))] == []
        expect(tab.locator("body")).to_contain_text("POST /v1/audio/speech")
        expect(tab.locator("body")).to_contain_text("Makes the speech repeatable.")


def test_wrong_key_gets_a_readable_page(browser, server, configure):
    configure(api_key="s3cret")
    with browser.new_context(http_credentials={"username": "", "password": "wrong"}) as context:
        tab = context.new_page()
        assert tab.goto(server.url).status == 401
        expect(tab.locator("main p")).to_have_text(re.compile("^This server needs its API key.*password"))
