"""Drives the web page in a real browser and records the audio that it plays. The page's tests use this too."""

import base64
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, Page, sync_playwright

# Inserts a recorder between the player and the audio output. `tap.blocks` holds the recorded samples, `tap.clicked` is
# the time of the last click, and `tap.heard` is the time of the first sample that is not silent.
RECORDER_SCRIPT = """
const source = `registerProcessor("tap", class extends AudioWorkletProcessor {
  blocks = [];
  process([[input]]) {
    const first = !this.started && input?.some((x) => x);
    if ((this.started ||= first)) this.blocks.push(input ? input.slice() : new Float32Array(128));
    if (first || this.blocks.length >= 32) this.port.postMessage(this.blocks.splice(0));
    return true;
  }
})`;
window.tap = { blocks: [] };
addEventListener("click", () => (tap.clicked = performance.now()), true);
window.AudioContext = class extends AudioContext {
  constructor(options) {
    super(options);
    this.bus = new GainNode(this);
    super.suspend(); // Wait for the recorder. On a busy machine it would otherwise miss the first samples.
    const module = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    this.tapped = this.audioWorklet.addModule(module).then(() => {
      const recorder = new AudioWorkletNode(this, "tap");
      recorder.port.onmessage = ({ data }) => {
        tap.heard ??= performance.now();
        tap.blocks.push(...data);
      };
      this.bus.connect(recorder).connect(super.destination);
    });
  }
  resume() { return this.tapped.then(() => super.resume()); }
  get destination() { return this.bus; }
};
"""
TO_BASE64_SCRIPT = """async (parts) => {
  const reader = new FileReader();
  await new Promise((done) => { reader.onload = done; reader.readAsDataURL(new Blob(eval(parts))); });
  return reader.result.split(",")[1];
}"""

SET_VALUE_SCRIPT = """(field, value) => {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}"""


def installed_chromium() -> str | None:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    path = installed_chromium()  # With None, Playwright uses its own build, and raises if that is missing too.
    flags = [
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # The page must not need any other host.
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as browser:
        yield browser


@contextmanager
def firefox(path: str) -> Iterator[Browser]:
    """Launch a stock Firefox through WebDriver BiDi. It needs a sound device or PulseAudio's null sink."""
    offline: dict[str, Any] = {"network.dns.disabled": True, "network.proxy.type": 0}
    with (
        sync_playwright() as playwright,
        playwright.firefox.launch(channel="moz-firefox", executable_path=path, firefox_user_prefs=offline) as browser,
    ):
        yield browser


def open_page(browser: Browser, url: str, **options: Any) -> Page:
    """Open the page with the recorder installed, and wait until it is ready."""
    page = browser.new_page(**options)
    page.add_init_script(RECORDER_SCRIPT)
    page.goto(url, timeout=120_000)
    wait_until_ready(page)
    return page


def wait_until_ready(page: Page) -> None:
    page.wait_for_function("window.shiftvoice?.ready.then(() => true)", timeout=120_000)


def speak(page: Page, text: str, seed: str = "1") -> None:
    page.fill("#text", text)
    page.eval_on_selector("#seed", SET_VALUE_SCRIPT, seed)  # Its section may be closed.
    page.click("#speak")


def wait_until_generated(page: Page, seconds: float = 120) -> None:
    """Wait until the player has stopped fetching audio for now, or the server has refused the request."""
    is_generated = """() => {
        const { session, pending, refusal } = shiftvoice.player;
        return refusal || (session && !pending && !session.isFetching);
    }"""
    page.wait_for_function(is_generated, timeout=seconds * 1000, polling=100)


def received(page: Page) -> NDArray[np.int16]:
    """Return the samples that the player has received from the server."""
    parts = "shiftvoice.player.session.timeline.segments.map((segment) => segment.toBlob())"
    return np.frombuffer(base64.b64decode(page.evaluate(TO_BASE64_SCRIPT, parts)), "<i2")


def played(page: Page, seconds: float = 120) -> NDArray[np.int16]:
    """Wait until playback ends, and return the samples that reached the audio output."""
    page.wait_for_selector(".sv-player[data-state=done]", timeout=seconds * 1000)
    page.wait_for_timeout(400)  # Wait for the recorder's last blocks.
    samples = np.frombuffer(base64.b64decode(page.evaluate(TO_BASE64_SCRIPT, "tap.blocks")), "<f4")
    return np.rint(samples * 32768).astype(np.int16)
