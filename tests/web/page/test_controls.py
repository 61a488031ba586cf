"""The controls around the player, in a real browser."""

import json
import re
import shutil
import threading

import av
import numpy as np
import pytest
from playwright.sync_api import expect
from support.page import advanced, choose_voice, clone, download, marked, player, reload, state_is, voice_is, voices_of
from support.proxy import Proxy
from support.servers import eventually, is_idle, running
from support.signals import as_file, decode, hum, snr

from benchmarks.browser import received, speak, wait_until_generated
from benchmarks.texts import long_text
from tts.web.page import files

PHONE = {"viewport": {"width": 360, "height": 640}, "color_scheme": "dark"}
FIRST_WORDS = " ".join(long_text(1).split()[:6])


def oversized(path):
    with path.open("wb") as file:
        file.truncate(51_000_000)
    return path


def test_refused_speak_keeps_text_and_audio(page):
    speak(page, "Keep this.")
    wait_until_generated(page)
    kept = download(page)
    for text, seed, message in [
        ("", "", "blank"), (" \n", "", "blank"), ("?!... 🙂", "", "nothing to say"),
        ("Hello.", "<b>x</b>", "not '<b>x</b>'"),
    ]:  # fmt: skip
        speak(page, text, seed)
        expect(page.locator("#seed-note" if seed else ".sv-error")).to_contain_text(message)
        state_is(page, "failed")
        assert page.input_value("#text") == text and page.text_content(".sv-script") == "Keep this."
    assert download(page) == kept
    page.click(".sv-play")
    expect(page.locator("[data-kind=error]:visible")).to_have_count(0)
    state_is(page, "done")


def test_errors_go_when_their_cause_does(page):
    errors = page.locator("[data-kind=error]:visible")
    speak(page, "")
    expect(errors).to_have_count(1)
    page.fill("#text", "Hello.")
    expect(errors).to_have_count(0)
    speak(page, "Hello.", seed="x")
    expect(page.locator("#seed")).to_be_focused()
    expect(page.locator("#seed")).to_have_accessible_description(re.compile("seed must be"))
    page.fill("#seed", "1")
    expect(errors).to_have_count(0)


def test_reload_restores_state_until_forgotten(page, server):
    page.click("#corrections summary")
    page.fill("#pronunciations", "SQL = sequel")
    choose_voice(page, "John")
    speak(page, text := long_text(3), seed="5")
    wait_until_generated(page)
    page.keyboard.press("Space")
    page.keyboard.press("5")
    before, word = download(page), marked(page).text_content()
    page.fill("#text", draft := f"{text} And a draft.")
    reload(page)
    shown = [page.input_value(f"#{name}") for name in ("text", "pronunciations", "voice", "seed")]
    assert shown == [draft, "SQL = sequel", "john", "5"]
    expect(marked(page)).to_have_text(word)
    page.click(".sv-play")
    state_is(page, "playing")
    assert download(page) == before and player(page, "prefetcher.seconds") == 0

    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    expect(page.locator("#text")).to_have_value(re.compile("^The lighthouse"))
    assert page.evaluate("shiftvoice.ready.then(() => shiftvoice.Store.all(''))") == []


def test_undo_restores_every_draft(page):
    page.fill("#text", "My draft.")
    page.click("text=A chat reply")
    page.click("text=Numbers and dates")
    page.fill("#text", "A second draft.")
    reload(page)
    for draft in ("My draft.", "A second draft."):
        page.click("#undo")
        assert page.input_value("#text") == draft


def test_download_formats_and_partial_audio(page, mini, monkeypatch):
    page.evaluate("void Object.assign(shiftvoice.Prefetcher, { RANGE_SECONDS: 2, LOW_WATER_SECONDS: 1 })")
    speak(page, text := long_text(6))
    expect(page.locator(".sv-download")).to_be_enabled()
    page.click("#stop")
    expect(page.locator(".sv-download")).to_have_text("Download part")
    page.select_option("#format", "flac")
    name, data = download(page)
    assert name == f"{FIRST_WORDS} - LJ Speech (partial).flac"
    whole_sentences = sum(player(page, "timeline.segments.filter((each) => each.complete).map((each) => each.length)"))
    assert np.array_equal(decode(data)[0] * 32768, received(page)[:whole_sentences])
    expect(page.locator(".sv-saving")).to_contain_text("only the unbroken stretch of speech")

    page.click(".sv-rest")
    expect(page.locator(".sv-download")).to_have_text("Download")
    expect(page.locator(".sv-saving")).to_be_hidden()
    monkeypatch.setattr(files, "MAX_AGE_SECONDS", -1)
    files.sweep_files()  # as time would
    expected = mini.speak(text, seed=1)
    for format, rate, opening in (("mp3", "16000", b"\xff"), ("wav", "", b"RIFF")):
        page.select_option("#format", format)
        advanced(page, "#sample_rate").select_option(rate)
        name, data = download(page)
        samples, found = decode(data)
        assert (name, found) == (f"{FIRST_WORDS} - LJ Speech.{format}", int(rate or 22_050)) and data.startswith(
            opening
        )
        assert len(samples) / found == pytest.approx(expected.seconds, abs=0.1)
    assert np.array_equal(samples * 32768, received(page))
    marks = json.loads(download(page, ".sv-captions [data-kind=json]")[1])
    assert [(mark["text"], mark["first"], mark["sentence"]) for mark in marks] == [
        (mark.text, mark.first, mark.sentence) for mark in expected.marks
    ]
    assert [mark["start"] for mark in marks] == pytest.approx([mark.start for mark in expected.marks], abs=0.002)
    assert b"The baker left" in download(page, ".sv-captions [data-kind=srt]")[1]


def test_late_stop_spares_next_request(visit, proxy, server, mini):
    page = visit(proxy.url)
    proxy.bytes_per_second = 200_000
    speak(page, long_text(400))
    state_is(page, "playing")
    page.fill("#text", "Something else.")
    page.evaluate("for (const id of ['stop', 'speak']) document.getElementById(id).click()")
    state_is(page, "done")
    assert snr(received(page) / 32767, mini.speak("Something else.", seed=1).samples) > 60
    eventually(lambda: is_idle(server.url))


def test_controls_recover_from_lost_connection(visit, proxy, tmp_path):
    page = visit(proxy.url)
    speak(page, "Made before.")
    wait_until_generated(page)
    proxy.cut()
    assert download(page)[1].startswith(b"RIFF")
    page.select_option("#format", "mp3")
    page.click(".sv-download")
    expect(page.locator(".sv-saving")).to_contain_text("needs no server")
    (document := tmp_path / "a.txt").write_text("Hello.")
    page.set_input_files("#document", document)
    expect(page.locator("#source-note")).to_contain_text("cannot be reached")
    speak(page, "Typed in the dark.")
    state_is(page, "reconnecting")
    proxy.restore()
    expect(page.locator(".sv-script")).to_have_text("Typed in the dark.")
    wait_until_generated(page)
    assert download(page)[0] == "Typed in the dark - LJ Speech.mp3"


def test_voices_and_dialogue_follow_model(visit, pocket_server):
    page = visit(pocket_server.url)
    choose_voice(page, "Short")
    for key in ("Space", "Tab", "Escape"):  # The picker opens, and then closes without a change.
        page.keyboard.press(key)
    expect(page.locator("#choose-voice")).to_be_focused()
    voice_is(page, "Short")

    page.click("text=A dialogue")
    advanced(page, "#model").select_option("mini")
    assert page.input_value("#voice") == "ljspeech" and "[voice john]" in page.input_value("#text")
    expect(page.locator("#cloning")).to_be_hidden()
    page.click("#speak")
    expect(page.locator(".sv-running")).to_contain_text("mini")
    page.select_option("#model", "tiny")
    voice_is(page, "Short")
    expect(page.locator("#cloning")).to_be_visible()


def test_failed_model_load_restores_previous_model(visit, tiny_folder, tmp_path, monkeypatch):
    broken = shutil.copytree(tiny_folder, tmp_path / "broken")
    for weights in broken.glob("*.safetensors"):
        weights.write_bytes(b"damaged")
    with running(models=("mini", str(broken))) as server:
        models, loading, may_fail = server.service.models, threading.Event(), threading.Event()
        monkeypatch.setattr(models, "_load", lambda *a, load=models._load: (loading.set(), may_fail.wait(60), load(*a)))
        page = visit(server.url)
        choose_voice(page, "John")
        advanced(page, "#model").select_option("broken")
        expect(page.locator("#model-note")).to_contain_text("Loading broken")
        assert loading.wait(60)
        page.select_option("#model", "mini")
        with page.expect_response(lambda reply: reply.url.endswith("/model") and not reply.ok):
            may_fail.set()
        speak(page, "Hello.")
        state_is(page, "done")
        assert [page.input_value(name) for name in ("#model", "#voice")] == ["mini", "john"]
        expect(page.locator(".sv-note:visible")).to_have_count(0)

        page.select_option("#model", "broken")
        message = (
            "The model broken has missing or damaged files. The server's log has the details. Switched back to mini."
        )
        expect(page.locator(".sv-note:visible")).to_have_text([message])
        assert [page.input_value(name) for name in ("#model", "#voice")] == ["mini", "john"]


def test_phone_layout_keeps_feedback_visible(visit, server, tmp_path):
    page = visit(server.url, **PHONE)
    expect(page.locator("#speak")).to_be_in_viewport(ratio=1)
    speak(page, "Hello.", seed="x")
    for shown in ("#seed", "#seed-note"):
        expect(page.locator(shown)).to_be_in_viewport(ratio=0.99)
    page.evaluate("scrollTo(0, 0)")
    speak(page, long_text(3))
    for shown in (page.locator(".sv-state"), page.locator(".sv-script"), marked(page)):
        expect(shown).to_be_in_viewport(ratio=1)
    page.click("#stop")

    (good := tmp_path / "café.txt").write_bytes("Café at 9:05.".encode("cp1252"))
    (binary := tmp_path / "b.txt").write_bytes(bytes(range(256)) * 9)
    big = oversized(tmp_path / "big.epub")
    for file, message in ((big, "51 MB, over the limit of 50 MB"), (good, "Opened café.txt"), (binary, "binary")):
        page.evaluate("scrollTo(0, 10000)")
        page.set_input_files("#document", file)
        expect(page.locator("#source-note")).to_contain_text(message)
        expect(page.locator("#source-note")).to_be_in_viewport()
    page.click("#speak")
    expect(page.locator(".sv-script")).to_have_text("Café at 9:05.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_page_clones_from_file_and_microphone(visit, pocket_server, tiny, tmp_path):
    (silent := tmp_path / "silent.wav").write_bytes(as_file(np.zeros(48_000)))
    with av.open(clip := tmp_path / "me.webm", "w") as file:
        frame = av.AudioFrame.from_ndarray(hum(2, 48_000)[None], "flt", "mono")
        frame.sample_rate, stream = 48_000, file.add_stream("libopus", 48_000, layout="mono")
        file.mux(stream.encode(frame) + stream.encode())
    page, other = visit(pocket_server.url), visit(pocket_server.url)
    page.click("#cloning summary")
    other.click("#cloning summary")
    note = page.locator("#clone-note")
    assert ".webm" in page.get_attribute("#clip", "accept")
    page.set_input_files("#clip", oversized(tmp_path / "big.wav"))
    expect(note).to_contain_text("over the limit of 50 MB")
    clone(page, silent)
    expect(note).to_contain_text("silent")
    choose_voice(page, "Short")  # Nothing covers the button.
    assert not re.search("Error|Share", page.inner_text("body")) and not page.get_by_label("Share").count()

    for each in (page, other):
        each.set_input_files("#clip", clip)
        expect(each.locator("#clip-name")).to_have_text("me.webm")
    expect(page.locator("#consent")).not_to_be_checked()
    page.click("#clone")
    expect(note).to_contain_text("consent")
    page.check("#consent")
    page.click("#clone")
    expect(note).to_contain_text("ready")
    expect(page.locator("#consent")).not_to_be_checked()
    reload(other)
    assert len(voices_of(other, "tiny")) == 2
    other.click("#cloning summary")
    other.check("#consent")
    other.click("#clone")
    voice_is(other, "Your voice 1")
    speak(page, "Good evening.")
    wait_until_generated(page)
    streamed = np.concatenate([chunk.samples for chunk in tiny.stream("Good evening.", tiny.clone(clip), 1)])
    assert snr(received(page) / 32767, streamed) > 60

    page.click("#record")
    expect(page.locator("#record")).to_contain_text(re.compile(r"0:(0[2-9]|[12]\d)"))
    page.click("#record")
    expect(page.locator("#clip-name")).to_have_text("Your recording")
    page.check("#consent")
    page.click("#clone")
    voice_is(page, "Your voice 2")


def test_voices_recover_after_server_restart(visit, tiny_folder, tmp_path):
    (clip := tmp_path / "mine.wav").write_bytes(as_file(hum(2)))
    with Proxy(None) as proxy:
        with running(model=str(tiny_folder), voices_dir=tmp_path) as server:
            proxy.port = server.page.server_port
            page = visit(proxy.url)
            clone(page, clip)
            voice_is(page, "Your voice 1")
            speak(page, "Hello.")
            wait_until_generated(page)
            before = received(page)
        clip.unlink()
        with running(model=str(tiny_folder), voices_dir=tmp_path) as server:
            proxy.port = server.page.server_port
            page.click("#speak")
            wait_until_generated(page)
            expect(page.locator(".sv-error")).to_be_hidden()
            assert snr(received(page), before) > 60
            choose_voice(page, "mine")
            page.click("#speak")
            expect(page.locator(".sv-error")).to_contain_text("Unknown voice 'mine'")
            eventually(lambda: len(voices_of(page, "tiny")) == 3)
            page.click("#speak")
            wait_until_generated(page)
            expect(page.locator(".sv-error")).to_be_hidden()
