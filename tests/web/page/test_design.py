"""Instructions, languages and designed voices on a server, through each of its clients."""

from pathlib import Path

import httpx
import numpy as np
import pytest
from gradio_client import Client, handle_file
from openai import OpenAI
from playwright.sync_api import expect
from support.page import advanced, click_word, marked, player, state_is, voice_is
from support.parity import cap_speech
from support.servers import running
from support.signals import as_file, decode, hum

from benchmarks.browser import received, speak
from tts.voices.saved import read_voice

DESCRIPTION, SEED = "A calm, low voice.", 2  # with this seed the random weights speak for over a second

pytestmark = pytest.mark.usefixtures("short_speech")


@pytest.fixture(scope="module")
def qwen(qwen_folders):
    with pytest.MonkeyPatch.context() as patch:
        cap_speech(patch, lambda tokens: 4)
        with running(model=str(qwen_folders["presets"])) as server:
            yield server


def assert_same(samples, audio):
    np.testing.assert_allclose(samples, audio.samples, atol=1e-3)


def test_instructions_clone_and_design_through_apis(qwen, tmp_path):
    own, client = qwen.service.default, Client(qwen.url, verbose=False, download_files=tmp_path)
    expected = own.speak("Hi", seed=1, instructions="Whisper.", language="de")
    reply = OpenAI(base_url=f"{qwen.url}/v1", api_key="unused").audio.speech.create(
        model="gpt-4o-mini-tts", voice="coral", input="Hi", instructions="Whisper.", response_format="wav",
        extra_body={"seed": 1, "language": "de"},
    )  # fmt: skip
    assert_same(decode(reply.content)[0], expected)
    file = client.predict("Hi", seed=1, instructions="Whisper.", language="de", api_name="/speak")
    assert_same(decode(Path(file).read_bytes())[0], expected)

    (clip := tmp_path / "me.wav").write_bytes(as_file(hum(1.2)))
    cloned = client.predict(handle_file(clip), True, transcript="Hmm.", api_name="/clone")["voice"]
    designed, sample, kept = client.predict(DESCRIPTION, seed=SEED, api_name="/design")
    assert len(decode(Path(sample).read_bytes())[0]) == len(read_voice(Path(kept)).clip)
    assert (
        len({Path(client.predict("Hi", voice, 1, api_name="/speak")).read_bytes() for voice in (cloned, designed)}) == 2
    )
    assert own.library.unsaved_clones.clips[cloned].transcript == "Hmm."


def test_page_designs_and_downloads_voice(qwen, visit):
    page, text = visit(qwen.url), "今天天气很好，我们去公园散步。再见！"
    page.fill("#instructions", "Whisper.")
    page.select_option("#language", label="Chinese")
    speak(page, text, seed="1")
    state_is(page, "done")
    assert_same(
        received(page) / 32767, qwen.service.default.speak(text, seed=1, instructions="Whisper.", language="zh")
    )
    heard = "timeline.segments.flatMap((each) => each.words.map(({ start }) => each.wordAt(start * each.rate + 1)))"
    assert [text[word["first"] : word["last"]] for word in player(page, heard)] == [
        "今天天气很好，",
        "我们去公园散步。",
        "再见！",
    ]
    page.evaluate("shiftvoice.player.play = () => {}")  # so that the mark stays where it is put
    click_word(page, "公园")
    expect(marked(page)).to_have_text("公园")
    page.keyboard.press("Shift+ArrowRight")
    expect(marked(page)).to_have_text("散步")
    page.evaluate("delete shiftvoice.player.play")

    page.select_option("#language", label="English")
    advanced(page, "#seed").fill(str(SEED))
    page.click("#designing summary")
    page.fill("#description", DESCRIPTION)
    page.click("#design")
    voice_is(page, DESCRIPTION)
    page.wait_for_function("document.querySelector('#sample').duration > 1")
    with page.expect_download() as started:
        page.click("#keep")
    assert read_voice(Path(started.value.path())).transcript.startswith("This is how I sound")
    qwen.service.default.library.unsaved_clones.clips.clear()  # as a restart would
    speak(page, "Hi")
    expect(page.locator(".sv-figures")).to_contain_text("Base")


def test_page_and_lists_mark_a_non_commercial_model(breeze_folders, visit):
    with running(models=(str(breeze_folders["ending"]),)) as server:
        listed = httpx.get(f"{server.url}/v1/models").json()["data"]
        assert [(each["commercial"], "terms" in each) for each in listed] == [(True, False), (False, True)]
        page = visit(server.url)
        expect(page.locator("#terms")).to_be_hidden()
        advanced(page, "#model").select_option(label="breeze-ending (non-commercial)")
        expect(page.locator("#terms")).to_contain_text("non-commercial use only")
        expect(page.locator("#choose-voice")).to_contain_text("non-commercial")
        expect(page.locator("#transcript-need")).to_have_text("required by this model")
        speak(page, "Hi.", seed="1")
        state_is(page, "done")
        assert len(received(page)) > 1000


def test_small_server_explains_missing_capabilities(server):
    assert not server.service.models.can_design(None)
    body = {"input": "Hello.", "instructions": "Whisper."}
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body, timeout=60)
    assert reply.is_success and "instructions" in reply.headers["x-notice"]
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body | {"language": "zh"})
    assert reply.status_code == 400 and "does not speak Chinese. Use the model piper:zh_CN" in reply.text
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body | {"model": "qwen"})
    assert reply.status_code == 400 and "does not offer qwen. Its operator can add it to TTS_MODELS" in reply.text
