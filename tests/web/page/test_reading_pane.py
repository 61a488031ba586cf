"""The reading pane's formatting, and fixing or retaking speech from it."""

import numpy as np
from playwright.sync_api import expect
from support.page import click_word, marked, player, reload
from support.signals import snr

from benchmarks.browser import received, speak, wait_until_generated

MARKDOWN = """# The *plan* 🙂

Take **three** [things](https://example.com), not 2*3*4 or snake_case_name.

- eggs
- `flour`

3. Whisk [pause 1s] it.

It's C++ at 7:05
----

[voice john] Done. [/voice] <script>alert(1)</script> [voice nobody]"""
SEGMENT_BYTES = (
    "Promise.all(timeline.segments.map(async (each) => [...new Int16Array(await each.toBlob().arrayBuffer())]))"
)


def test_markdown_and_tags_are_rendered_and_other_text_stays_text(page):
    speak(page, MARKDOWN)
    wait_until_generated(page)
    page.click("#stop")
    pane = page.locator(".sv-script")
    for selector, texts in {
        "h2": ["The plan 🙂"], "h2 em": ["plan"], "strong": ["three"], "ul li": ["eggs", "flour"], "code": ["flour"],
        "ol li[value='3']": ["Whisk pause 1s it."], ".sv-pause-tag": ["pause 1s"],
        ".sv-voice-tag": ["John", "Narrator"], "a, script": [], "h3": ["It's C++ at 7:05"],
    }.items():  # fmt: skip
        expect(pane.locator(selector)).to_have_text(texts)
    expect(pane).to_contain_text("Take three things, not 2*3*4 or snake_case_name.")
    expect(pane).to_contain_text("<script>alert(1)</script> [voice nobody]")
    page.evaluate("shiftvoice.player.play = () => {}")  # The highlight then stays where it is put.
    for word in ("three", "flour", "Done"):
        click_word(page, word)
        expect(marked(page).first).to_contain_text(word)
        assert MARKDOWN[player(page, "charIndex") :].lstrip("*`").startswith(word)
    for clicked, word in (("It'", "It's"), ("C", "C++"), ("05", "7:05")):
        click_word(page, clicked)
        expect(page.locator(".sv-chosen")).to_have_text(f"“{word}”")


def test_fixed_pronunciation_is_spoken_and_kept(page, mini):
    speak(page, text := "We met Siobhan's cat.")
    wait_until_generated(page)
    click_word(page, "Siobhan")
    page.click("#fix")
    expect(page.locator("#fix-written")).to_have_value("Siobhan")
    page.fill("#fix-spoken", "/12/")
    page.keyboard.press("Enter")
    expect(page.locator("#fix-note")).to_contain_text("such as /ʃɪˈvɔːn/")
    page.fill("#fix-spoken", "SOO-zun")
    expect(page.locator("#fix-note")).to_be_hidden()
    with page.expect_request("**/page/speak") as sent:
        page.click("#fix-listen")
    assert sent.value.post_data_json["request"]["pronunciations"] == {"Siobhan": "SOO-zun"}
    page.click("#fix-save")
    page.wait_for_function("shiftvoice.player.session.timeline.options.pronunciations")
    wait_until_generated(page)
    assert snr(received(page) / 32767, mini.speak(text, seed=1, pronunciations={"Siobhan": "SOO-zun"}).samples) > 60
    expect(page.locator(".sv-outdated")).to_be_hidden()
    reload(page)
    assert page.input_value("#pronunciations") == "Siobhan = SOO-zun"


def test_retake_and_fix_change_only_their_sentence_and_a_failure_loses_nothing(page):
    speak(page, "The lamp was lit. A small boat turned. All were safe.")
    wait_until_generated(page)
    before = player(page, SEGMENT_BYTES)
    click_word(page, "boat")
    page.keyboard.press("r")
    wait_until_generated(page)
    reload(page)
    after = player(page, SEGMENT_BYTES)
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, True]
    assert np.std(after[1]) > 500 and len(after[1]) > 0.7 * len(before[1])

    page.route("**/page/speak", lambda route: route.fulfill(status=500, body=""), times=1)
    click_word(page, "lamp")
    with page.expect_response("**/page/speak"):
        page.click("#retake")
    wait_until_generated(page)
    assert player(page, SEGMENT_BYTES) == after

    click_word(page, "safe")
    page.click("#fix")
    page.fill("#fix-spoken", "sound")
    page.click("#fix-save")
    page.wait_for_function("shiftvoice.player.session.timeline.options.pronunciations")
    wait_until_generated(page)
    assert [old == new for old, new in zip(after, player(page, SEGMENT_BYTES), strict=True)] == [True, True, False]
