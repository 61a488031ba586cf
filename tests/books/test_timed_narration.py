"""Subtitles that are spoken at their times."""

import re

import numpy as np
import pytest
import soundfile

from tts.audio.onset import find_onset
from tts.books import speak_subtitles
from tts.cli import main

LONG = "The ferry left the harbour before anyone in the village was awake."  # About 3.4 s.


def write(path, *cues):
    blocks = (f"{n}\n00:00:{a:06.3f} --> 00:00:{b:06.3f}\n{text}\n" for n, (a, b, text) in enumerate(cues, 1))
    path.write_text("\n".join(blocks), "utf-16", newline="\r\n")
    return path


def test_cues_start_on_time_and_are_sped_up_to_fit(mini, tmp_path):
    cues = [(4, 6.7, LONG), (1, 3, "<i>Good\nmorning.</i>"), (3, 4, "♪"), (6.7, 12, "- Thank you.")]
    audio = speak_subtitles(write(tmp_path / "talk.srt", *cues), mini, seed=1)
    rate = audio.sample_rate
    assert audio.seconds == pytest.approx(12, abs=0.001) and not audio.notices
    assert mini.speak(LONG, seed=1).marks[-1].end > 3.2
    assert not audio.samples[:rate].any() and not audio.samples[3 * rate : 4 * rate].any()
    assert all(find_onset(audio.samples[round(start * rate) :], rate) < 0.03 * rate for start in (1, 4, 6.7))
    times = {mark.text: mark for mark in audio.marks}
    assert times["awake."].end == pytest.approx(6.7, abs=0.15) and times["Thank"].start == pytest.approx(6.7, abs=0.05)
    assert [mark.text for mark in audio.marks] == f"Good morning. {LONG} Thank you.".split()


def test_cue_that_cannot_fit_is_reported_and_delays_only_what_it_must(tmp_path, capsys):
    file = write(tmp_path / "talk.srt", (0, 1, LONG), (1, 2, "Yes."), (6, 7, "No."))
    main(
        [
            "say",
            "--file",
            str(file),
            "-o",
            str(tmp_path / "a.wav"),
            "--seed",
            "1",
            "--captions",
            str(tmp_path / "a.vtt"),
        ]
    )
    first, second = re.findall("The cue.*", capsys.readouterr().err)
    assert first.startswith("The cue at 00:00:00.000: It overruns by 1.") and "1.5 times" in first
    assert second.startswith("The cue at 00:00:01.000: It starts 1.")
    samples, rate = soundfile.read(tmp_path / "a.wav")
    assert (
        len(samples) == 7 * rate and not samples[4 * rate : 6 * rate].any() and np.abs(samples[6 * rate :]).max() > 0.1
    )
    assert "00:00:06.0" in (tmp_path / "a.vtt").read_text()


@pytest.mark.parametrize(
    ("cues", "cause"),
    [
        ([(0, 2, "One."), (1, 3, "Two.")], "the cue at 00:00:01.000 starts before the one at 00:00:00.000 has ended"),
        ([(2, 1, "One.")], "does not end after it starts"),
        ([(0, 1, "One."), (1, 2, "Two [pause 99s].")], "The cue at 00:00:01.000: A pause"),
    ],
)
def test_bad_cues_are_refused(tmp_path, capsys, cues, cause):
    with pytest.raises(SystemExit):
        main(["say", "--file", str(write(tmp_path / "talk.srt", *cues)), "-o", str(tmp_path / "a.wav")])
    assert cause in capsys.readouterr().err and not (tmp_path / "a.wav").exists()


def test_no_timing_reads_running_text(tmp_path, capsys):
    main(
        ["say", "--file", str(write(tmp_path / "a.srt", (0, 2, "It was"), (1, 3, "late."))), "--no-timing", "--dry-run"]
    )
    assert capsys.readouterr().out == "It was late.\n"
