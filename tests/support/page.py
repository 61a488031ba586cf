"""What a visitor does on the page, and what they see."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.browser import wait_until_ready

expect.set_options(timeout=60_000)

CENTRE_OF = """(wanted) => {
  const box = document.querySelector(".sv-script");
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(wanted));
  const range = new Range(), at = walker.currentNode.data.indexOf(wanted);
  range.setStart(walker.currentNode, at);
  range.setEnd(walker.currentNode, at + wanted.length);
  box.scrollIntoView({ block: "nearest" });
  box.dispatchEvent(new WheelEvent("wheel")); // as a visitor scrolls, or the voice scrolls back before the click
  box.scrollTop += range.getBoundingClientRect().top - box.getBoundingClientRect().top - 30;
  const { x, y, width, height } = range.getClientRects()[0];
  return [x + width * 0.6, y + height / 2];
}"""


WATCH_FOR_PLAYING = """(player) => {
  window.hasPlayed = false;
  new MutationObserver(() => (hasPlayed ||= player.dataset.state == "playing")).observe(player, { attributes: true });
}"""


@contextmanager
def begins_to_play(page):
    """On a busy machine a short sound may be over before anything outside the page has seen it."""
    page.eval_on_selector(".sv-player", WATCH_FOR_PLAYING)
    yield
    page.wait_for_function("hasPlayed")


def state_is(page, state):
    expect(page.locator(".sv-player")).to_have_attribute("data-state", state)


def marked(page):
    return page.locator(".sv-script mark")


def click_word(page, word):
    page.mouse.click(*page.evaluate(CENTRE_OF, word))


def player(page, expression):
    """Evaluates `expression` with the names of the player's parts."""
    return page.evaluate(
        f"(({{ timeline, scheduler, prefetcher, charIndex, chapter }}) => {expression})(shiftvoice.player.session)"
    )


def download(page, selector=".sv-download"):
    with page.expect_download(timeout=60_000) as started:
        page.click(selector)
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def reload(page):
    page.evaluate("shiftvoice.Store.get('book').then(() => null)")  # which waits for what is being written
    page.reload()
    wait_until_ready(page)


def options_of(page, selector):
    return page.locator(f"{selector} option").all_text_contents()


def advanced(page, selector):
    """Open the Advanced section, and return one of its fields."""
    if not page.is_visible(selector):
        page.click("#advanced summary")
    return page.locator(selector)


def voice_row(page, title):
    return page.locator("#picker-list li", has=page.get_by_text(title, exact=True))


def choose_voice(page, title, button="#choose-voice"):
    page.click(button)
    voice_row(page, title).first.locator(".sv-voice").click()


def voice_is(page, title):
    expect(page.locator("#choose-voice strong")).to_have_text(title)


def voices_of(page, model):
    """Return the titles that the picker lists for a model."""
    page.click("#choose-voice")
    titles = page.locator(f"#picker-list li[data-model='{model}'] strong").all_text_contents()
    page.keyboard.press("Escape")
    return titles


def clone(page, clip, name=""):
    if not page.is_visible("#consent"):
        page.click("#cloning summary")
    page.set_input_files("#clip", clip)
    expect(page.locator("#clip-name")).to_have_text(clip.name)
    page.fill("#clone-name", name)
    page.check("#consent")
    page.click("#clone")


def open_tab(context, url):
    """Open the page in a tab that shares its storage with the context's other tabs."""
    tab = context.new_page()
    tab.goto(url)
    wait_until_ready(tab)
    return tab
