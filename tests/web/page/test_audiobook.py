"""Making a whole audiobook from the page."""

import json
import threading

import av
import httpx
import pytest
from playwright.sync_api import expect
from support.page import choose_voice, download, open_tab
from support.servers import eventually, running
from support.signals import as_file, decode, hum, snr

import tts
from benchmarks.texts import long_text
from tts.engine.request import Priority
from tts.web.middleware import AUDIOBOOKS_PATH, PAGE_PATH
from tts.web.page.book_jobs import BookJobs

TALE = "# Chapter 1\n\nZorblat lit the lamp. “Who is there?” asked Zorblat.\n\n# Chapter 2\n\nA boat came in.\n"


def make(server, text=TALE, **fields):
    form, files = {"fields": json.dumps({"request": {}} | fields)}, {"file": ("tale.md", text)}
    return httpx.post(f"{server.url}{AUDIOBOOKS_PATH}/make", data=form, files=files, timeout=60)


def job_in_state(server, state):
    def find():
        jobs = httpx.get(server.url + AUDIOBOOKS_PATH).json()
        assert state == "failed" or not any(job["error"] for job in jobs), jobs
        return next((job for job in jobs if job["state"] == state), None)

    return eventually(find)


@pytest.fixture
def held_at_chapter_2(monkeypatch):
    """Hold a job at the start of its second chapter, until it is interrupted or the event is set."""
    may_continue, report = threading.Event(), BookJobs._report

    def hold(jobs, progress):
        report(jobs, progress)
        eventually(lambda: progress.place < 2 or may_continue.is_set() or jobs._is_interrupted)
        report(jobs, progress)

    monkeypatch.setattr(BookJobs, "_report", hold)
    return may_continue


def test_page_makes_the_same_book_as_python(browser, mini, tmp_path, held_at_chapter_2):
    (tale := tmp_path / "Tale.md").write_text(TALE)
    with running(books_dir=tmp_path / "books") as server, browser.new_context() as context:
        page = open_tab(context, server.url)
        page.click("#show-audiobook")
        page.set_input_files("#document", tale)
        expect(page.locator("#hard-words li").first).to_contain_text("Zorblat 2×")
        page.get_by_label("Say Zorblat as").fill("zor-BLAHT")
        choose_voice(page, "John", "#choose-narrator")
        choose_voice(page, "LJ Speech", "#choose-dialogue")
        for shared in ("#speed", "#advanced"):
            expect(page.locator(shared)).to_be_visible()
        page.click("#make")
        expect(page.locator("#jobs li")).to_contain_text("John, with LJ Speech for dialogue · Chapter 2 of 2")
        page.close()
        held_at_chapter_2.set()
        job_in_state(server, "done")

        page = open_tab(context, server.url)
        name, data = download(page, "#jobs a")
        options = {"voice": "john", "dialogue_voice": "ljspeech", "pronunciations": {"Zorblat": "zor-BLAHT"}}
        expected = tts.make_audiobook(tale, tmp_path / "python.m4b", mini, **options)
        assert name == "Tale.m4b" and snr(decode(data)[0], decode((tmp_path / "python.m4b").read_bytes())[0]) > 25
        (tmp_path / name).write_bytes(data)
        with av.open(tmp_path / name) as file:
            assert len(file.chapters()) == len(expected.chapters) == 2

        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#forget")
        eventually(lambda: not any((tmp_path / "books/page").iterdir()))


def test_job_resumes_after_a_restart_with_its_private_voice(tiny_folder, tmp_path, held_at_chapter_2):
    settings = {"model": str(tiny_folder), "books_dir": tmp_path}
    with running(**settings) as server:
        form, files = {"model": "tiny", "consent": "true"}, {"clip": as_file(hum(1.5))}
        voice = httpx.post(f"{server.url}{PAGE_PATH}/clone", data=form, files=files, timeout=60).json()["name"]
        id = make(server, request={"voice": voice}).json()["id"]
        eventually(lambda: (job_in_state(server, "running")["progress"] or {}).get("place") == 2)
        assert "private-" not in httpx.get(f"{server.url}/v1/audio/voices").text
        assert httpx.get(f"{server.url}{AUDIOBOOKS_PATH}/{id}/file").status_code == 404
    kept = {file: file.stat().st_ino for file in tmp_path.rglob("*.npz")}
    held_at_chapter_2.set()
    with running(**settings) as server:
        job = job_in_state(server, "done")
        samples, rate = decode(httpx.get(f"{server.url}{AUDIOBOOKS_PATH}/{id}/file").content)
        assert len(samples) / rate == pytest.approx(job["seconds"], abs=0.2)
        assert kept and all(file.stat().st_ino == inode for file, inode in kept.items())

        # While the book is made again, its file stays, and a request to forget the first version spares the second.
        held_at_chapter_2.clear()
        make(server)
        httpx.post(f"{server.url}{AUDIOBOOKS_PATH}/{id}/delete", params={"queued_at": job["queued_at"]})
        assert httpx.get(f"{server.url}{AUDIOBOOKS_PATH}/{id}/file").is_success
        assert not list(tmp_path.rglob("*.voice"))

        eventually(lambda: job_in_state(server, "running")["progress"])
        (second := BookJobs(server.service.models, tmp_path / "page")).start()
        assert "Another server" in eventually(lambda: second.listing()[0]["error"])
        second.close()
        assert json.loads((tmp_path / "page" / id / "job.json").read_text())["state"] == "queued"


def test_job_yields_to_live_speech_and_can_be_paused_and_deleted(server, monkeypatch):
    scheduler, priorities = server.service.default.runtime.engine._scheduler, set()
    monkeypatch.setattr(scheduler, "add", lambda each, add=scheduler.add: (priorities.add(each.priority), add(each)))
    url = f"{server.url}{AUDIOBOOKS_PATH}/{make(server, long_text(2000)).json()['id']}"
    eventually(lambda: priorities)
    assert priorities == {Priority.BATCH} and "seconds_left" in eventually(
        lambda: job_in_state(server, "running")["progress"]
    )
    assert httpx.post(f"{server.url}/v1/audio/speech", json={"input": "Hi."}, timeout=60).is_success
    for action, state in (("pause", "paused"), ("resume", "running")):
        httpx.post(f"{url}/{action}", timeout=60)
        job_in_state(server, state)
    httpx.post(f"{url}/delete", timeout=60)
    assert httpx.get(server.url + AUDIOBOOKS_PATH).json() == []
    assert not any((server.service.settings.books_dir / "page").iterdir())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"request": {"voice": "/etc/passwd"}}, "Unknown voice"),
        ({"dialogue_voice": "nobody"}, "Unknown voice"),
        ({"request": {"voice": "clone-0"}}, "expired"),
        ({"request": {"speed": 9}}, "speed"),
        ({"request": {"pronunciations": "a = /1/"}}, "IPA"),
    ],
)
def test_bad_options_are_refused_before_a_job_starts(server, fields, message):
    reply = make(server, **fields)
    assert reply.status_code == 400 and message in reply.text
    assert httpx.get(server.url + AUDIOBOOKS_PATH).json() == []


def test_only_the_owner_makes_audiobooks(visit, server, configure):
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    page = visit(server.url, extra_http_headers=proxied)
    page.click("#show-audiobook")
    expect(page.locator("#audiobook-elsewhere")).to_contain_text("python app.py")
    expect(page.locator("#audiobook-steps")).to_be_hidden()
    for method, path in (("GET", ""), ("POST", "/make"), ("POST", "/words"), ("GET", "/x/file"), ("POST", "/x/delete")):
        assert httpx.request(method, server.url + AUDIOBOOKS_PATH + path, headers=proxied).status_code == 403
    configure(api_key="s3cret")
    assert httpx.get(server.url + AUDIOBOOKS_PATH).status_code == 401
    assert httpx.get(server.url + AUDIOBOOKS_PATH, headers=proxied | {"Authorization": "Bearer s3cret"}).is_success
