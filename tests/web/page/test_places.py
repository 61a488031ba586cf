"""Each book keeps its place, and each tab its text."""

from playwright.sync_api import expect
from support.page import click_word, download, open_tab, player, reload

from benchmarks.browser import speak, wait_until_generated

PROSE = "The harbor lay silver and still below the old stairs. " * 4
# Both parts have a chapter with the same title, and keeping the menu moves every later character.
BOOK = f"""<title>Two parts</title>
<h1>Chapter 1</h1><p>{PROSE}</p><h1>Chapter 2</h1><p>{PROSE}</p>
<h1>Chapter 1</h1><nav>Home and away</nav><p>{PROSE}</p><p>Seven ships sailed away. {PROSE}</p>"""
FEW_SECONDS = "void Object.assign(shiftvoice.Prefetcher, { RANGE_SECONDS: 3, LOW_WATER_SECONDS: 3 })"


def open_book(page, path):
    page.evaluate(FEW_SECONDS)
    page.set_input_files("#document", path)
    expect(page.locator("#source-note")).to_contain_text(f"Opened {path.name}")


def text_at_place(page):
    """Press Speak, and return the chapter's index and the text from which speech is requested."""
    page.evaluate("""const { player } = shiftvoice;
        player.speak = player.load = (timeline, at) => (window.asked = [timeline, at]);
        player.seek = player.reveal = () => {};
        window.asked = null""")
    page.click("#speak")
    page.wait_for_function("asked")
    return page.evaluate("""(([timeline, at], chapter = timeline.chapterAt(at)) =>
        [timeline.chapters.indexOf(chapter), chapter.text.substr(at - chapter.first, 11)])(asked)""")


def test_place_survives_other_tabs_other_books_and_keep_boxes(browser, server, tmp_path):
    (book := tmp_path / "parts.html").write_text(BOOK)
    (other := tmp_path / "other.txt").write_text("Another book.")
    with browser.new_context() as context:
        page = open_tab(context, server.url)
        second = open_tab(context, server.url)
        open_book(page, book)
        page.click("#chapters button >> nth=2")
        expect(page.locator(".sv-script")).to_contain_text("Seven ships")
        page.evaluate("shiftvoice.player.pause(), (shiftvoice.player.play = () => {}), null")
        click_word(page, "Seven")
        wait_until_generated(page)
        place = player(page, "chapter.text.substr(scheduler.position.segment.from - chapter.first, 11)")
        assert place == "Seven ships"

        speak(second, "Something else.")
        wait_until_generated(second)
        reload(page)
        expect(page.locator(".sv-chosen")).to_have_text("“Seven”")
        page.click("#close-book")
        page.close()

        open_book(second, other)
        second.click("#speak")
        expect(second.locator(".sv-script")).to_have_text("Another book.")
        open_book(second, book)
        assert text_at_place(second) == [2, place]
        second.check("text=Keep menus and banners")
        expect(second.locator("#left-out")).to_be_hidden()
        assert text_at_place(second) == [2, place]


def test_idle_tab_follows_the_place_and_reuses_its_speech(browser, server, tmp_path):
    (book := tmp_path / "parts.html").write_text(BOOK)
    with browser.new_context() as context:
        page = open_tab(context, server.url)
        open_book(page, book)
        page.click("#speak")
        wait_until_generated(page)
        page.click("#stop")
        take = player(page, "timeline.id")
        other = open_tab(context, server.url)
        for number, come_back in ((2, lambda: open_book(page, book)), (1, lambda: reload(page))):
            other.click(f"#chapters button >> nth={number}")
            expect(other.locator("#chapters button").nth(number)).to_have_attribute("aria-current", "true")
            other.click("#stop")
            come_back()
            page.click("#stop")
            expect(page.locator("#chapters button").nth(number)).to_have_attribute("aria-current", "true")
            assert player(page, "timeline.chapters.indexOf(chapter)") == number

        page.click("#close-book")
        speak(page, "Something else.", seed="")
        wait_until_generated(page)
        open_book(page, book)
        page.click("#speak")
        page.wait_for_function("(take) => shiftvoice.player.session.timeline.id == take", arg=take)


def test_chapter_download_has_its_own_number(page, tmp_path):
    chapters = "".join(f"# Chapter {number}\n\nHi. {PROSE}\n\n" for number in (1, 2))
    (book := tmp_path / "Tale.md").write_text(f"# Preface\n\nA note.\n\n{chapters}")
    open_book(page, book)
    page.click("#chapters >> text=Chapter 2")
    expect(page.locator(".sv-download")).to_be_enabled()
    assert download(page)[0] == "Tale - Chapter 2 (partial).wav"


def test_book_does_not_depend_on_its_file(page, tmp_path):
    (book := tmp_path / "parts.html").write_text(BOOK)
    open_book(page, book)
    book.unlink()
    page.check("text=Keep menus and banners")
    expect(page.locator("#left-out")).to_be_hidden()

    # An earlier release stored only a reference to the file.
    page.evaluate("void (File.prototype.arrayBuffer = () => Promise.reject(new DOMException('', 'NotFoundError')))")
    page.click("text=Keep menus and banners")
    expect(page.locator("#source-note")).to_contain_text("parts.html cannot be read. It may have been moved")
    expect(page.get_by_label("Keep menus and banners")).to_be_checked()


def test_text_of_a_closed_tab_can_be_restored(browser, server):
    with browser.new_context() as context:
        first = open_tab(context, server.url)
        first.fill("#text", "First draft.")
        second = open_tab(context, server.url)
        second.fill("#text", "Second draft.")
        second.close()
        reload(first)
        assert first.input_value("#text") == "First draft."
        first.click("#other-text")
        assert first.input_value("#text") == "Second draft."
        first.click("#undo")
        assert first.input_value("#text") == "First draft."
