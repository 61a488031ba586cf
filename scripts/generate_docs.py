"""Update the generated parts of the manual (`make docs`).

Each part lies between `<!-- generated: NAME -->` and `<!-- end -->` in a page. The reference comes from the source, and
the figures come from the results that `make bench` stored.
"""

import re
from collections.abc import Callable
from pathlib import Path

from benchmarks import ROOT, report
from scripts import reference

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n)(?:(?!<!-- generated).)*?(<!-- end -->)", re.DOTALL)
PARTS: dict[str, Callable[[], str]] = {
    "cli": reference.commands,
    "python": reference.python_api,
    "settings": reference.settings_table,
    "machine": lambda: report.machine_note(report.stored()),
    "headline": lambda: report.headline_table(report.stored()),
    "pocket": lambda: report.trials_table(report.stored()["pocket"]),
    "smoothness": lambda: report.smoothness_table(report.stored()["smoothness"]),
    "mini": lambda: report.trials_table(report.stored()["mini"]),
    "piper": lambda: report.trials_table(report.stored()["piper"]),
    "startup": lambda: report.startup_table(report.stored()["startup"]),
    "qwen": lambda: report.qwen_table(report.stored()["qwen"]),
    "sizing": lambda: report.sizing_table(report.stored()),
}


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def updated(text: str) -> str:
    """Return a page's text with its generated parts up to date."""
    return GENERATED.sub(lambda match: f"{match[1]}\n{PARTS[match[2]]()}\n\n{match[3]}", text)


def main() -> None:
    texts = {page: updated(page.read_text(encoding="utf-8")) for page in pages()}  # An error then changes no page.
    for page, text in texts.items():
        page.write_text(text, encoding="utf-8")
    report.plot(report.stored(), ROOT / "docs" / "performance.png")


if __name__ == "__main__":
    main()
