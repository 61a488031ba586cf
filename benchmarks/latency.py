"""What the HTTP route and the page add to the engine's time to first audio, and whether a minute plays with no gap."""

import argparse
import time

import httpx
import numpy as np

import tts
from benchmarks.browser import chromium, open_page, played, received, speak, wait_until_generated
from benchmarks.machine import describe_machine
from benchmarks.serving import IDLE_SECONDS, optimized_server, print_latency, speech_body
from benchmarks.texts import TWENTY_WORDS, long_text


def measure_http(url: str, synthesizer: tts.Synthesizer, rounds: int) -> None:
    direct, served = [], []
    body = speech_body(TWENTY_WORDS)
    with httpx.Client(base_url=url) as client:
        for _ in range(rounds):
            time.sleep(IDLE_SECONDS)
            started_at = time.perf_counter()
            with synthesizer.stream(TWENTY_WORDS, seed=0) as speech:
                next(speech)
                direct.append(1000 * (time.perf_counter() - started_at))
            time.sleep(IDLE_SECONDS)
            started_at = time.perf_counter()
            with client.stream("POST", "/v1/audio/speech", json=body) as response:
                next(response.iter_raw())
                served.append(1000 * (time.perf_counter() - started_at))
    print_latency("First audio in Python", direct)
    print_latency("First audio over HTTP, on a new connection", served)
    print(f"HTTP adds {np.median(served) - np.median(direct):.1f} ms")


def measure_browser(url: str, rounds: int) -> None:
    with chromium() as browser:
        delays = []
        for _ in range(rounds):
            with open_page(browser, url) as page:
                page.wait_for_timeout(1500)  # a visitor reads before clicking
                speak(page, TWENTY_WORDS)
                wait_until_generated(page)
                page.wait_for_function("tap.heard")
                delays.append(page.evaluate("tap.heard - tap.clicked"))
        print_latency("From the first click on a new page to sound", delays)

        page = open_page(browser, url)
        page.wait_for_timeout(1500)
        speak(page, long_text(21))
        recorded = np.trim_zeros(played(page, seconds=300))
        seconds, underruns = page.evaluate(
            "(({ prefetcher, scheduler }) => [prefetcher.seconds, scheduler.underruns])(shiftvoice.player.session)"
        )
        same = np.array_equal(recorded, np.trim_zeros(received(page)))
        print(f"Played {seconds:.0f} s: {underruns} gaps; the speakers got exactly what was sent: {same}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini")
    model = parser.parse_args().model
    print(describe_machine())
    with optimized_server(model) as url:
        with tts.load(model) as synthesizer:
            synthesizer.warm_up()
            measure_http(url, synthesizer, rounds=30)
        measure_browser(url, rounds=7)


if __name__ == "__main__":
    main()
