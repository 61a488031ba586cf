"""The player in a real browser: Chromium, or the Firefox that FIREFOX names."""

import json
import threading

import numpy as np
import pytest
from playwright.sync_api import expect
from support.page import begins_to_play, click_word, download, marked, player, state_is
from support.servers import at_capacity, eventually, is_idle, rows_freed_within_two_steps
from support.signals import snr

from benchmarks.browser import played as recorded
from benchmarks.browser import received, speak, wait_until_generated
from benchmarks.texts import long_text
from tts import Speech
from tts.synthesis.planning import SECONDS_PER_CHARACTER

SHORT = "The lamp was lit. A small boat turned for home."
NOTE_MEDIA_KEYS = """window.keys = {};
const setHandler = MediaSession.prototype.setActionHandler;
MediaSession.prototype.setActionHandler = function (name, act) { setHandler.call(this, name, (keys[name] = act)); };"""


RECORD_HIGHLIGHTS = """(box) => {
  window.highlighted = [];
  const record = () => highlighted.push(box.querySelector("mark")?.textContent);
  new MutationObserver(record).observe(box, { childList: true, subtree: true });
}"""

RECORD_BUTTON_POSITIONS = """() => {
  window.positions = new Set();
  const position = (id) => Math.round(document.getElementById(id).getBoundingClientRect().top + scrollY);
  const record = () => positions.add(["speak", "stop"].map(position).join());
  record();
  new MutationObserver(record).observe(document.body, { attributes: true, childList: true, subtree: true });
}"""


def wait_for_silence(page):
    """Wait until the recorder has delivered over a second of silence, which is longer than any pause in these texts."""
    page.wait_for_function("tap.blocks.length > 200 && tap.blocks.slice(-200).every((block) => block.every((x) => !x))")


def played(page):
    state_is(page, "done")
    wait_for_silence(page)
    return recorded(page)


def sound(samples):
    return samples[samples != 0]


def test_ranges_match_python_and_play_gaplessly(page, mini):
    page.evaluate("shiftvoice.Prefetcher.RANGE_SECONDS = 1")
    text = "🙂 <img src=x onerror=alert(1)> Follow me. [pause 300ms] [voice john] One more. Plain words."
    speak(page, text, seed="7")
    wait_until_generated(page)
    state_is(page, "done")
    samples, expected = received(page), mini.speak(text, seed=7).samples
    assert (
        len(samples) == len(expected) and np.corrcoef(samples, expected)[0, 1] > 0.98
    )  # The loudness is measured anew in each range.
    page.evaluate("tap.blocks.length = 0")
    with begins_to_play(page):
        page.click(".sv-play")
    assert np.array_equal(np.trim_zeros(played(page)), np.trim_zeros(samples))
    shown = text.replace("[pause 300ms]", "pause 300ms").replace("[voice john]", "John")
    assert page.text_content(".sv-script") == shown and not page.locator(".sv-player img").count()
    expect(page.locator(".sv-figures")).to_contain_text("mini · eager · cpu")
    expect(page.locator(".sv-first")).to_contain_text("ms")


def test_pause_preserves_every_sample(page, mini):
    speak(page, SHORT)
    for pause in (lambda: page.keyboard.press("Space"), lambda: page.click(".sv-play")):
        page.evaluate("tap.blocks.heard = tap.blocks.length")
        page.wait_for_function("tap.blocks.length > tap.blocks.heard + 32")
        pause()
        state_is(page, "paused")
        wait_until_generated(page)
        position = player(page, "[charIndex, scheduler.position.offset]")
        later = player(page, "scheduler.context.currentTime") + 0.3
        page.wait_for_function("(time) => shiftvoice.player.session.scheduler.context.currentTime > time", arg=later)
        assert player(page, "[charIndex, scheduler.position.offset]") == position
        pause()
    assert np.array_equal(sound(played(page)), sound(received(page)))
    assert snr(received(page) / 32767, mini.speak(SHORT, seed=1).samples) > 60


def test_click_plays_from_that_word(page, mini):
    text = f"🙂🙂 {SHORT}"
    speak(page, text)
    wait_until_generated(page)
    page.wait_for_function("tap.heard")
    page.click("#stop")
    wait_for_silence(page)
    page.evaluate("tap.blocks.length = 0")
    with begins_to_play(page):
        click_word(page, "turned")
    start = next(mark.start for mark in mini.speak(text, seed=1).marks if mark.text == "turned")
    assert np.array_equal(sound(played(page)), sound(received(page)[round(start * 22_050) :]))


def test_skip_estimates_incomplete_segment(page):
    speak(page, long_text(6))
    wait_until_generated(page)
    page.click("#stop")
    just_begun = "{ complete: false, length: 600, words: [] }"
    player(page, f"void (timeline.segments = [Object.assign(timeline.segments[0], {just_begun})])")
    page.evaluate("shiftvoice.player.seek({ charIndex: 0 })")
    for seconds, reached in [(10, 10), (-10, 0), (2, 2), (-1, 1), (9, 10)]:
        page.evaluate("(seconds) => shiftvoice.player.skip(seconds)", seconds)
        assert player(page, "charIndex") == pytest.approx(reached / SECONDS_PER_CHARACTER, abs=2)


def test_seek_into_ungenerated_text(page, server):
    page.evaluate("void Object.assign(shiftvoice.Prefetcher, { RANGE_SECONDS: 3, LOW_WATER_SECONDS: 2 })")
    text = f"{long_text(100)} Far off, seven ships sailed. Nobody saw them go. {long_text(100)} The very end."
    speak(page, text)
    state_is(page, "playing")
    page.eval_on_selector(".sv-script", RECORD_HIGHLIGHTS)  # Playback soon moves on to the next word.
    click_word(page, "ships")
    page.wait_for_function("highlighted.includes('ships')")
    state_is(page, "playing")
    assert player(page, "scheduler.position.segment.first") >= text.index("Far off")
    page.keyboard.press("k")
    state_is(page, "paused")
    page.evaluate("(charIndex) => shiftvoice.player.seek({ charIndex })", text.index("ships"))
    wait_until_generated(page)
    for key, word in [
        ("Shift+ArrowRight", "sailed."), ("Shift+ArrowRight", "Nobody"), ("Shift+ArrowLeft", "sailed."),
        ("ArrowRight", "Nobody"), ("ArrowLeft", "Far"), ("Home", "The"),
    ]:  # fmt: skip
        page.keyboard.press(key)
        expect(marked(page)).to_have_text(word)
    page.keyboard.press("l")
    assert 100 < player(page, "charIndex") < 250
    page.keyboard.press("j")
    assert player(page, "charIndex") < 50
    page.keyboard.press("9")
    assert player(page, "charIndex") == pytest.approx(0.9 * len(text), abs=15)
    expect(marked(page)).to_be_in_viewport()

    bar = page.locator(".sv-seek")
    bar.click(position={"x": bar.bounding_box()["width"] / 4, "y": 10})
    assert player(page, "charIndex") == pytest.approx(len(text) / 4, rel=0.1)
    expect(marked(page)).to_be_in_viewport()
    page.keyboard.press("Space")
    state_is(page, "playing")
    page.evaluate("document.querySelector('.sv-script').scrollTop = 0")
    expect(marked(page)).to_be_in_viewport()
    assert player(page, "prefetcher.seconds") < 90  # of about ten minutes
    page.keyboard.press("Escape")
    state_is(page, "stopped")
    eventually(lambda: is_idle(server.url))


def test_media_keys_control_playback(page):
    page.add_init_script(NOTE_MEDIA_KEYS)
    page.reload()
    page.wait_for_function("window.shiftvoice?.ready.then(() => true)")
    speak(page, long_text(4))
    wait_until_generated(page)
    page.wait_for_function("navigator.mediaSession.playbackState == 'playing'")
    page.wait_for_function("(({ paused, duration }) => !paused && duration > 5)(document.querySelector('#media-keys'))")
    assert long_text(4).startswith(page.evaluate("navigator.mediaSession.metadata.title"))
    page.evaluate("keys.pause(); keys.seekto({ seekTime: 0 }); keys.nexttrack()")
    state_is(page, "paused")
    assert player(page, "charIndex") == len(long_text(1)) + 1
    page.evaluate("keys.seekforward({ seekOffset: 1 })")
    assert player(page, "scheduler.position.offset") == pytest.approx(22_050, abs=1)
    page.evaluate("keys.previoustrack(); keys.previoustrack()")
    assert player(page, "charIndex") == 0
    page.evaluate("keys.play()")
    state_is(page, "playing")


@pytest.mark.parametrize("how", ["stop", "close"])
def test_stop_or_closed_tab_frees_rows(page, server, monkeypatch, how):
    page.evaluate("shiftvoice.Prefetcher.RANGE_SECONDS = 3000")
    with rows_freed_within_two_steps(server.service.default.runtime.engine, monkeypatch):
        speak(page, long_text(400))
        state_is(page, "playing")
        page.click("#stop") if how == "stop" else page.close()
    eventually(lambda: is_idle(server.url))


def test_page_shows_queue_position(page, server, monkeypatch):
    with at_capacity(server, monkeypatch):
        speak(page, "Hello there.")
        expect(page.locator(".sv-state")).to_have_text("Waiting in line · number 1")
        expect(page.locator(".sv-why")).to_contain_text("as soon as the server has capacity")
    wait_until_generated(page)
    assert received(page).any()


def test_slow_generation_is_prebuffered(page, monkeypatch):
    text, chunks, may_continue = "A small boat turned for home.", [], threading.Event()

    def stall_after_first_chunk(speech, read=Speech.__next__):
        assert not chunks or may_continue.wait(60)
        chunks.append(read(speech))
        return chunks[-1]

    monkeypatch.setattr(Speech, "__next__", stall_after_first_chunk)
    monkeypatch.setattr(Speech, "pace", 0.5)
    speak(page, text)
    expect(page.locator(".sv-why")).to_contain_text("0.50× real time")
    state_is(page, "buffering")
    prebuffer_seconds = player(page, "scheduler.targetBufferSeconds")
    may_continue.set()
    wait_until_generated(page)
    # At half of real time, playback would underrun unless the buffer is as long as the audio that is still to come.
    assert prebuffer_seconds >= sum(chunk.seconds for chunk in chunks[1:])
    assert np.array_equal(np.trim_zeros(played(page)), np.trim_zeros(received(page)))


def test_slow_connection_grows_buffer(visit, proxy, monkeypatch):
    monkeypatch.setattr(Speech, "pace", None)  # a busy machine must not be the reason
    page = visit(proxy.url)
    proxy.bytes_per_second = 15_000  # a quarter of what the speech takes
    speak(page, SHORT)
    expect(page.locator(".sv-why")).to_contain_text("arrived too slowly")
    proxy.restore()
    assert np.array_equal(sound(played(page)), sound(received(page)))
    assert player(page, "scheduler.targetBufferSeconds") >= 0.5


@pytest.mark.parametrize("how", ["cut", "silent"])
def test_playback_resumes_after_broken_connection(visit, proxy, server, mini, how):
    page, text = visit(proxy.url), f"{SHORT} The end."
    page.evaluate("window.notReloaded = true; shiftvoice.Server.IDLE_TIMEOUT_MS = 3000")
    if how == "cut":
        proxy.breaks_after = 140_000  # within the second sentence
    else:
        proxy.bytes_per_second = 30_000
    speak(page, text)
    if how == "cut":
        state_is(page, "reconnecting")
        expect(page.locator(".sv-why")).to_contain_text("connection to the server is lost")
        assert 0 < len(received(page)) < 22_050 * 3
        eventually(lambda: is_idle(server.url))
    else:
        page.wait_for_function("shiftvoice.player.session")
        proxy.go_silent()
    proxy.restore()
    state_is(page, "done")
    samples, expected = received(page), mini.speak(text, seed=1).samples
    assert len(samples) == len(expected) and np.corrcoef(samples, expected)[0, 1] > 0.98
    assert page.evaluate("notReloaded") and page.input_value("#text") == text


def test_playback_speed_keeps_the_pitch_and_volume_scales_the_sound(page):
    def spectrum_peak(samples):
        spectrum = np.convolve(np.abs(np.fft.rfft(samples, 2**17)) ** 2, np.ones(200), "same")
        return spectrum[: 2**17 * 320 // 22_050].argmax()

    page.select_option("#playback_speed", "2")
    page.fill("#volume", "0.5")
    speak(page, "A small boat turned for home, and nobody saw it.")
    wait_until_generated(page)
    page.wait_for_function("tap.heard")
    page.click("#stop")  # Play it again from the start, so that a slow machine adds no gaps.
    wait_for_silence(page)
    page.evaluate("tap.blocks.length = 0; shiftvoice.player.seek({ charIndex: 0 })")
    with begins_to_play(page):
        page.evaluate("shiftvoice.player.play()")
    heard, made = np.trim_zeros(played(page)).astype(float), np.trim_zeros(received(page)).astype(float)
    assert len(heard) == pytest.approx(len(made) / 2, rel=0.1)
    assert heard.std() == pytest.approx(made.std() / 4, rel=0.15)
    assert spectrum_peak(heard) == pytest.approx(spectrum_peak(made), rel=0.1)


def test_keys_pass_tags_and_work_after_a_click(page):
    speak(page, "One two. [pause 300ms] [voice john] Three four. Five six. Seven eight. " + long_text(2))
    wait_until_generated(page)
    page.keyboard.press("Space")
    page.keyboard.press("Home")
    page.click(".sv-forward")
    expect(marked(page)).to_have_text("Three")
    page.keyboard.press("Shift+ArrowLeft")
    expect(marked(page)).to_have_text("two.")
    page.click(".sv-forward")
    with begins_to_play(page):
        page.keyboard.press("Space")
    page.focus("#text")
    page.keyboard.press("Escape")
    state_is(page, "stopped")


@pytest.mark.parametrize("size", [(1280, 720), (390, 664)], ids=["desktop", "phone"])
def test_speak_and_stop_never_move(visit, server, size):
    page = visit(server.url, viewport={"width": size[0], "height": size[1]})
    expect(page.locator("#speak")).to_be_in_viewport(ratio=1)
    page.evaluate(RECORD_BUTTON_POSITIONS)
    speak(page, f"🙂 {long_text(3)}")
    wait_until_generated(page)
    speak(page, "")
    state_is(page, "failed")
    assert page.evaluate("positions.size") == 1


def test_partial_download_is_one_unbroken_stretch(page):
    page.evaluate("void Object.assign(shiftvoice.Prefetcher, { RANGE_SECONDS: 2, LOW_WATER_SECONDS: 1 })")
    speak(page, text := f"{long_text(30)} Far off, seven ships sailed. {long_text(30)}")
    expect(page.locator(".sv-download")).to_be_enabled()
    page.keyboard.press("Space")
    page.evaluate("(charIndex) => shiftvoice.player.seek({ charIndex })", text.index("Far off"))
    wait_until_generated(page)
    marks = json.loads(download(page, ".sv-captions [data-kind=json]")[1])
    heard = " ".join(mark["text"] for mark in marks)
    assert "Far off" in heard and heard in text and heard.endswith(".") and marks[0]["first"] > 0
    assert (len(download(page)[1]) - 44) / 2 / 22_050 == pytest.approx(marks[-1]["end"], abs=0.6)
