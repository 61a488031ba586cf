"""Check that the text front end takes linear time and constant memory.

The script processes prose, numbers and unclosed markup at one size and at ten times that size. Each line shows the CPU
seconds (or the peak MB) for both sizes, and their ratio.
"""

import argparse
import time
import tracemalloc
from collections import deque

from benchmarks.texts import SENTENCES
from tts.text import TextOptions, read, read_stream, warm_up

# Each entry is a language and a pattern, which is repeated to fill the requested size.
PATTERNS = {
    "prose": ("en", " ".join(SENTENCES) + "\n\n"),
    "chat": ("en", "<think>Hm.</think>So $x^2 = 4$ [1], at **$5** for 3 kg on 10/17. :tada:\n"),
    "SSML": ("en", '<speak><s>Go <prosody rate="slow">on</prosody> <sub alias="now">n</sub></s></speak>'),
    "German numbers": ("de", "Am 3. Mai 1987 um 18:20 Uhr kosteten 2 kg genau 1.234,50 €. "),
    "digits": ("fr", "1 234 56 7,8."),
    "unclosed reasoning": ("en", "<think>"),
    "unclosed formulas": ("en", "$x \\( \\[ $$ { "),
    "unclosed elements": ("en", '<sup><sub alias="a"><prosody rate="1"><!-- '),
    "unclosed brackets": ("en", "[1, [voice [a]["),
}


def consume(text: str, language: str, piece: int) -> None:
    options = TextOptions(language)
    pieces = (text[at : at + piece] for at in range(0, len(text), piece or 1))
    deque(read_stream(pieces, options) if piece else read(text, options), maxlen=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="the smaller size, in characters")
    parser.add_argument("--piece", type=int, default=0, help="stream the text in pieces of this length")
    parser.add_argument("--memory", action="store_true", help="report peak MB, excluding the input, instead of time")
    args = parser.parse_args()
    warm_up()
    for name, (language, pattern) in PATTERNS.items():
        consume(pattern * 3, language, args.piece)
        costs = []
        for size in (args.size, 10 * args.size):
            text = (pattern * (size // len(pattern) + 1))[:size]
            if args.memory:
                tracemalloc.start()
            started_at = time.process_time()
            consume(text, language, args.piece)
            costs.append(tracemalloc.get_traced_memory()[1] / 1e6 if args.memory else time.process_time() - started_at)
            tracemalloc.stop()
        print(f"{name:18} {costs[0]:7.2f} {costs[1]:7.2f}  x{costs[1] / costs[0]:.1f}", flush=True)


if __name__ == "__main__":
    main()
