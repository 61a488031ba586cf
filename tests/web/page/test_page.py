"""The page in real Chromium."""

import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from support.servers import eventually, is_idle, no_room, rows_freed_within_two_steps
from support.signals import as_file, decode, hum, snr

from benchmarks.browser import chromium, open_page, played, received, speak, wait_until_made
from benchmarks.texts import long_text
from tts import Speech

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    with open_page(browser, server.url) as page:
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert not errors


def download(page, selector):
    with page.expect_download() as started:
        page.click(selector)
    return Path(started.value.path()).read_bytes()


def choose(page, dropdown, label):
    page.click(f"{dropdown} input")
    page.get_by_role("option", name=label, exact=True).click()


def test_the_browser_receives_every_sample_in_order_and_offers_them_as_a_file(page, mini):
    text = f"{long_text(5)} [pause 6s] The end."  # a pause makes chunks that are all alike
    speak(page, text, seed="7")
    wait_until_made(page)
    samples = received(page)
    assert page.evaluate("[shiftvoice.run.outcome, shiftvoice.run.lost]") == ["done", 0]
    assert snr(samples / 32767, mini.speak(text, seed=7).samples) > 60
    saved, rate = decode(download(page, ".sv-download"))
    assert rate == 22_050 and np.array_equal(saved * 32768, samples)
    assert b"The baker left" in download(page, ".sv-captions [data-kind=srt]")
    expect(page.locator(".sv-figures")).to_contain_text("mini · eager · cpu")
    expect(page.locator(".sv-first")).to_contain_text("ms")


def test_replay_plays_each_sample_with_no_seam_and_highlights_users_text_as_text(page):
    text = "🙂 <img src=x onerror=alert(1)> Follow these plain words."
    speak(page, text)
    played(page)
    page.evaluate("tap.blocks.length = 0")
    page.click(".sv-replay")
    page.wait_for_function("document.querySelector('.sv-script mark')?.textContent == 'words.'")
    assert np.array_equal(np.trim_zeros(played(page)), np.trim_zeros(received(page)))
    assert page.text_content(".sv-script") == text and not page.locator(".sv-player img").count()


@pytest.mark.parametrize("how", ["stop", "close"])
def test_stop_or_a_closed_tab_frees_the_rows(page, server, monkeypatch, how):
    with rows_freed_within_two_steps(server.service.default.runtime.engine, monkeypatch):
        speak(page, long_text(400))
        page.wait_for_selector(".sv-player[data-state=playing]")
        page.click("#stop") if how == "stop" else page.close()
    eventually(lambda: is_idle(server.url))
    if how == "stop":
        expect(page.locator(".sv-state")).to_have_text("Stopped")


def test_speaking_again_replaces_what_was_playing(page, server, mini):
    speak(page, long_text(400))
    page.wait_for_selector(".sv-player[data-state=playing]")
    speak(page, "Something else.")
    wait_until_made(page)
    assert snr(received(page) / 32767, mini.speak("Something else.", seed=1).samples) > 60
    eventually(lambda: is_idle(server.url))


def test_a_visitor_who_must_wait_is_told_their_place_and_then_served(page, server, monkeypatch):
    with no_room(server, monkeypatch):
        speak(page, "Hello there.")
        expect(page.locator(".sv-state")).to_have_text("Waiting in line · number 1")
        expect(page.locator(".sv-why")).to_contain_text("when there is room")
    wait_until_made(page)
    assert received(page).any()


@pytest.mark.parametrize(("pace", "reason"), [(0.5, "0.50× the pace"), (None, "came too slowly")])
def test_slow_speech_is_stored_up_and_the_page_says_why(page, monkeypatch, pace, reason):
    def at_half_pace(speech, read=Speech.__next__):
        time.sleep(2 * (chunk := read(speech)).seconds)
        return chunk

    monkeypatch.setattr(Speech, "__next__", at_half_pace)
    monkeypatch.setattr(Speech, "pace", pace)
    speak(page, "The lamp was lit. A small boat turned for home.")
    expect(page.locator(".sv-why")).to_contain_text(reason)
    heard = np.trim_zeros(played(page))
    if pace:
        assert np.array_equal(heard, np.trim_zeros(received(page)))
    else:
        assert page.evaluate("shiftvoice.run.tape.wanted") >= 0.5
        assert np.array_equal(heard[heard != 0], received(page)[received(page) != 0])


def test_bad_input_is_explained_and_the_text_stays(page):
    for text, seed, message in (("", "", "blank"), ("Hello.", "<b>x</b>", "not '<b>x</b>'")):
        speak(page, text, seed)
        expect(page.locator(".sv-error")).to_contain_text(message)
    expect(page.locator("#text textarea")).to_have_value("Hello.")


def test_a_document_is_read_and_downloaded_in_another_format(page, tmp_path):
    (tmp_path / "a.txt").write_bytes("Café at 9:05.".encode("cp1252"))
    (tmp_path / "b.txt").write_bytes(bytes(range(256)) * 9)
    page.click("text=Read a document")
    page.set_input_files("#document input[type=file]", tmp_path / "a.txt")
    expect(page.locator("#text textarea")).to_have_value("Café at 9:05.")
    page.set_input_files("#document input[type=file]", tmp_path / "b.txt")
    expect(page.locator(".toast-body")).to_contain_text("binary")
    page.click("text=Speed, reading and output")
    choose(page, "#format", "mp3")
    page.click("#speak")
    wait_until_made(page)
    data = download(page, ".sv-download")
    assert data[:4] != b"RIFF" and len(decode(data)[0]) == pytest.approx(len(received(page)), abs=2400)


def test_a_visitor_clones_a_voice_that_no_other_sees_and_can_change_model(browser, pocket_server, tiny, tmp_path):
    (clip := tmp_path / "me.wav").write_bytes(as_file(hum(2)))
    with open_page(browser, pocket_server.url) as page, open_page(browser, pocket_server.url) as other:
        page.click("text=Clone a voice")
        with page.expect_response("**/gradio_api/file=**") as preview:
            page.set_input_files("#clip input[type=file]", clip)
        address = preview.value.url
        page.wait_for_selector("#clip [aria-label=Play]")
        page.click("#clone")
        expect(page.locator(".toast-body")).to_contain_text("consent")
        assert not page.request.get(address).ok
        page.check("#consent input")
        page.click("#clone")
        expect(page.locator("#voice input")).to_have_value("Your voice 1")
        pocket_server.page.state_holder.session_data.clear()  # as other visitors' calls would
        speak(page, "Good evening.")
        wait_until_made(page)
        assert snr(received(page) / 32767, tiny.speak("Good evening.", tiny.clone(clip), 1).samples) > 60

        other.click("#voice input")
        expect(other.get_by_role("option")).to_have_count(2)
        other.keyboard.press("Escape")
        other.click("h1")
        choose(other, "#model", "mini")
        expect(other.locator("#voice input")).to_have_value("ljspeech (en)")
        speak(other, "Hello.")
        expect(other.locator(".sv-running")).to_contain_text("mini")


def test_a_visitor_clones_a_voice_from_the_microphone(browser, pocket_server):
    with open_page(browser, pocket_server.url) as page:
        page.click("text=Clone a voice")
        page.click("#clip [aria-label='Record audio']")
        page.click("#clip .record-button")
        page.wait_for_timeout(3000)
        page.click("#clip .stop-button")
        page.wait_for_selector("#clip [aria-label=Play]")
        page.check("#consent input")
        page.click("#clone")
        expect(page.locator("#voice input")).to_have_value("Your voice 1")


def test_it_fits_a_phone(browser, server):
    with open_page(browser, server.url, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
