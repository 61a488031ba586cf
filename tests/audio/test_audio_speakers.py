"""`say --play`, into an ALSA device that writes what it is given to a file."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support.signals import from_pcm, snr

from tts.audio.pcm import Resampler
from tts.audio.speakers import RATE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")


def play(folder, configuration, *arguments):
    (folder / "alsa.conf").write_text(configuration)
    devices = {"ALSA_CONFIG_PATH": "alsa.conf", "PULSE_SERVER": "unix:none", "JACK_DEFAULT_SERVER": "none"}
    command = [sys.executable, "-m", "tts", "say", "Mind the gap.", "--play", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | devices, capture_output=True, text=True)


def test_playback_matches_saved_file(tmp_path):
    device = 'pcm.default { type file; slave.pcm { type null }; file "played.raw"; format raw }'
    assert play(tmp_path, device, "-o", "a.wav").returncode == 0
    saved, rate = soundfile.read(tmp_path / "a.wav", dtype="float32")
    expected, played = Resampler(rate, RATE).push(saved, last=True), from_pcm((tmp_path / "played.raw").read_bytes())
    # This device takes no time, so it gets silence whenever it is ahead of the model.
    assert np.square(played).sum() == pytest.approx(np.square(expected).sum(), rel=1e-3)
    ends = [samples[: np.flatnonzero(np.abs(samples) > 0.05)[-1]][-200:] for samples in (played, expected)]
    assert snr(*ends) > 60


def test_missing_sound_device_is_reported(tmp_path):
    result = play(tmp_path, "")
    assert result.returncode == 1 and "No sound device" in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["alsa.conf"]
