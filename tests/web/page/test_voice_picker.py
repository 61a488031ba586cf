"""Choosing, comparing and naming voices, and the controls that depend on the model."""

import pytest
from playwright.sync_api import expect
from support.page import choose_voice, clone, download, player, reload, state_is, voice_is, voice_row, voices_of
from support.servers import running
from support.signals import as_file, hum

from benchmarks.browser import speak, wait_until_generated


def test_preview_plays_without_choosing(page):
    page.click("#choose-voice")
    john = voice_row(page, "John").first
    expect(john).to_contain_text("English · Male, American")
    with page.expect_request("**/page/speak") as sent:
        john.get_by_label("Preview John").click()
    assert sent.value.post_data_json["request"]["voice"] == "john"
    page.wait_for_function("tap.heard")
    page.fill("#picker-search", "male")
    expect(page.locator("#picker-list li[data-model=mini] strong")).to_have_text(["John"])
    page.keyboard.press("Escape")
    voice_is(page, "LJ Speech")
    state_is(page, "idle")


def test_takes_compare_voices_and_changes_are_flagged(page):
    outdated = page.locator(".sv-outdated")
    speak(page, "A boat came in.")
    wait_until_generated(page)
    first = download(page)
    expect(outdated).to_be_hidden()
    page.fill("#speed", "1.5")
    expect(outdated).to_contain_text("the speed has changed")
    page.fill("#speed", "1")
    expect(outdated).to_be_hidden()
    page.fill("#text", "A boat went out.")
    choose_voice(page, "John")
    expect(outdated).to_contain_text("the text and voice have changed")
    expect(page.locator(".sv-speaker")).to_have_text("LJ Speech")
    page.click("#speak-again")
    expect(page.locator(".sv-speaker")).to_have_text("John")
    expect(outdated).to_be_hidden()
    wait_until_generated(page)
    assert (first[0], download(page)[0]) == ("A boat came in - LJ Speech.wav", "A boat went out - John.wav")

    reload(page)
    expect(page.locator("#takes button")).to_have_text(["JohnA boat went out.", "LJ SpeechA boat came in."])
    page.click("#takes >> text=LJ Speech")
    assert download(page) == first and player(page, "prefetcher.seconds") == 0
    for number in range(5):
        speak(page, f"Take {number}.")
        expect(page.locator(".sv-script")).to_have_text(f"Take {number}.")
    expect(page.locator("#takes button")).to_have_count(5)
    page.wait_for_function("shiftvoice.Store.all('take/').then(({ length }) => length == 5)")


def test_clone_is_named_renamed_and_deleted(visit, pocket_server, tmp_path):
    (clip := tmp_path / "me.wav").write_bytes(as_file(hum(1.4)))
    clones = pocket_server.service.default.library.unsaved_clones.clips
    page, others = visit(pocket_server.url), set(clones)
    clone(page, clip, "<b>Me</b>")
    voice_is(page, "<b>Me</b>")
    page.on("dialog", lambda dialog: dialog.accept("Me, whispering"))
    page.click("#choose-voice")
    page.get_by_label("Rename <b>Me</b>").click()
    reload(page)
    voice_is(page, "Me, whispering")
    page.click("#choose-voice")
    page.get_by_label("Delete Me, whispering").click()
    expect(voice_row(page, "Me, whispering")).to_have_count(0)
    assert set(clones) <= others
    reload(page)
    assert voices_of(page, "tiny") == ["Long", "Short"]


@pytest.mark.usefixtures("no_pocket_and_any_piper_voice")
def test_fallback_is_one_line_and_only_what_applies_is_shown(visit):
    with running(model="auto") as server:
        page = visit(server.url)
        expect(page.locator("#fallback")).to_have_text(
            "Pocket is not available here, so the smaller mini model speaks."
        )
        for hidden in ("#instructions", "#cloning", "#designing", "#seed", "#sample_rate", ".sv-precision"):
            expect(page.locator(hidden)).to_be_hidden()
        speak(page, "Hi 🙂")
        expect(page.locator("#count")).to_have_text("4 characters")
        wait_until_generated(page)
        assert "HTTP" not in page.text_content(".sv") and "HF_TOKEN" not in page.text_content(".sv")

        assert not voices_of(page, "pocket")
        page.click("#choose-voice")
        page.select_option("#picker-language", label="Polish")
        expect(voice_row(page, "LJ Speech")).to_have_count(0)
        voice_row(page, "Darkman").locator(".sv-voice").click()
        expect(page.locator("#model")).to_have_value("piper:pl_PL-darkman-medium")
