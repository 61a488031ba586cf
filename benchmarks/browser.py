"""Drives the page in real Chromium, and records what reaches its speakers."""

import base64
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, Page, sync_playwright

# Puts a recorder between the player and the sound card, and notes the click and the first sound.
TAP = """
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
    this.audioWorklet.addModule(URL.createObjectURL(new Blob([source], { type: "text/javascript" }))).then(() => {
      const recorder = new AudioWorkletNode(this, "tap");
      recorder.port.onmessage = ({ data }) => {
        tap.heard ??= performance.now();
        tap.blocks.push(...data);
      };
      this.bus.connect(recorder).connect(super.destination);
    });
  }
  get destination() { return this.bus; }
};
"""
AS_BASE64 = """async (parts) => {
  const reader = new FileReader();
  await new Promise((done) => { reader.onload = done; reader.readAsDataURL(new Blob(eval(parts))); });
  return reader.result.split(",")[1];
}"""


def installed_chromium() -> str | None:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    path = installed_chromium()  # None is Playwright's own, and an error if that is missing too
    flags = [
        "--disable-gpu",
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as browser:
        yield browser


def open_page(browser: Browser, url: str, **options: Any) -> Page:
    page = browser.new_page(**options)
    page.route(lambda address: "//127.0.0.1" not in address, lambda route: route.abort())
    page.add_init_script(TAP)
    page.goto(url)
    page.wait_for_function("window.shiftvoice && document.querySelector('.sv-running').textContent != '–'")
    return page


def speak(page: Page, text: str, seed: str = "1") -> None:
    page.fill("#text textarea", text)
    page.fill("#seed input", seed)
    page.click("#speak")


def wait_until_made(page: Page, seconds: float = 120) -> None:
    page.wait_for_function("shiftvoice.run && !shiftvoice.run.open", timeout=seconds * 1000, polling=100)


def received(page: Page) -> NDArray[np.int16]:
    return np.frombuffer(
        base64.b64decode(page.evaluate(AS_BASE64, "shiftvoice.run.tape.chunks.map(c => c.samples)")), "<i2"
    )


def played(page: Page, seconds: float = 120) -> NDArray[np.int16]:
    """All that has reached the speakers, once the player has finished."""
    page.wait_for_selector(".sv-player[data-state=done]", timeout=seconds * 1000)
    page.wait_for_timeout(400)  # for the recorder's last blocks
    samples = np.frombuffer(base64.b64decode(page.evaluate(AS_BASE64, "tap.blocks")), "<f4")
    return np.rint(samples * 32768).astype(np.int16)
