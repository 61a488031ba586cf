"""Measure the latency that the HTTP route and the web page add to the engine's time to first audio.

The script times one sentence in Python, over HTTP, and in Chromium from the click to the first sound. It then plays a
minute of speech in the page, counts the underruns, and compares the played samples with the received ones.
"""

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
    print_latency("Time to first audio in Python", direct)
    print_latency("Time to first audio over HTTP, on a new connection", served)
    print(f"HTTP adds {np.median(served) - np.median(direct):.1f} ms")


def measure_browser(url: str, rounds: int) -> None:
    with chromium() as browser:
        delays = []
        for _ in range(rounds):
            with open_page(browser, url) as page:
                page.wait_for_timeout(1500)  # A visitor reads the page before clicking.
                speak(page, TWENTY_WORDS)
                wait_until_generated(page)
                page.wait_for_function("tap.heard")
                delays.append(page.evaluate("tap.heard - tap.clicked"))
        print_latency("From the first click on a new page to the first sound", delays)

        page = open_page(browser, url)
        page.wait_for_timeout(1500)
        speak(page, long_text(21))
        recorded = np.trim_zeros(played(page, seconds=300))
        seconds, underruns = page.evaluate(
            "(({ prefetcher, scheduler }) => [prefetcher.seconds, scheduler.underruns])(shiftvoice.player.session)"
        )
        same = np.array_equal(recorded, np.trim_zeros(received(page)))
        print(f"Played {seconds:.0f} s with {underruns} underruns. Played samples equal received samples: {same}")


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
