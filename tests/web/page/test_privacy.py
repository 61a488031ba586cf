"""What the page stores, forgets and loads, and how a browser sends the key, in a real browser."""

import logging
import re
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect
from support.servers import eventually
from support.signals import as_file, hum

from benchmarks.browser import wait_until_ready
from tts.errors import BusyError

EXAMPLE = re.compile("^The lighthouse")
# The layout in which release 0.1 stored a visitor's text and document.
STORE_AS_RELEASE_0_1 = """async () => {
  localStorage.setItem("shiftvoice/form", JSON.stringify({ text: "My secret." }));
  const opening = indexedDB.open("shiftvoice");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const transaction = opening.result.transaction("files", "readwrite");
  const chapters = [{ title: "One", text: "Hello.", matter: "body" }];
  const book = { id: "1", title: "Old book", author: "", chapters, notice: "", omissions: {}, keep: [] };
  transaction.objectStore("files").put(book, "book");
  await new Promise((resolve) => (transaction.oncomplete = resolve));
}"""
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


def open_tab(context, url):
    tab = context.new_page()
    tab.goto(url)
    return tab


def test_forget_clears_tabs_and_server_clones(browser, pocket_server, tmp_path, monkeypatch):
    (clip := tmp_path / "me.wav").write_bytes(as_file(hum(1.2)))
    clones = pocket_server.service.default.library.unsaved_clones.clips
    url, others = pocket_server.url, set(clones)
    with browser.new_context() as context:
        away = open_tab(context, f"{url}/health")  # This tab has left the page, so it gets no event.
        away.evaluate(STORE_AS_RELEASE_0_1)
        away.evaluate("sessionStorage.setItem('shiftvoice/form', localStorage.getItem('shiftvoice/form'))")
        first, second = open_tab(context, url), open_tab(context, url)
        for tab in (first, second):
            wait_until_ready(tab)
            expect(tab.locator("#book-title")).to_have_text("Old book")
            expect(tab.locator("#text")).to_have_value("My secret.")
        first.click("#cloning summary")
        first.set_input_files("#clip", clip)
        first.check("#consent")
        first.click("#clone")
        expect(first.locator("#voice option:checked")).to_have_text("Your voice 1")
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
        tab = open_tab(context, f"{server.url}/health")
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
        wait_until_ready(tab)
        tab.click("footer >> text=Use via API")
        expect(tab.get_by_text("/speak_with_captions").first).to_be_visible()
        tab.goto(f"{server.url}/docs")
        assert [url for url in urls if not url.startswith((server.url, "data:", "blob:"))] == []
        expect(tab.locator("body")).to_contain_text("POST /v1/audio/speech")
        expect(tab.locator("body")).to_contain_text("Makes the speech repeatable.")
