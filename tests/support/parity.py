"""Helpers for the tests of Qwen, Breeze and VoxCPM."""

from benchmarks.porting.parity import AUDIO_TOLERANCE, compare, speak
from tts.models.registry import open_model
from tts.models.segments import Phase


def opened(folder, rows=3):
    model = open_model(str(folder))
    return model, model.create_runner(model.load_network(), rows)


def own_steps(runner, row):
    """Run the row until it is ready to decode, and return the number of steps."""
    count = 0
    while runner.phase(row) is not Phase.DECODE:
        count += not runner.execute(runner.phase(row), [row])
    return count


def ask_upstream(upstream, cases):
    """Return each case and the makers' result for it, by name."""
    results = {name: (case, upstream.generate(case)) for name, case in cases.items()}
    upstream.close()
    return results


def parity_failures(model, runner, names, upstream):
    generations = speak(model, runner, [upstream[name][0] for name in names])
    results = {name: compare(ours, upstream[name][1]) for name, ours in zip(names, generations, strict=True)}
    return {name: (same, error) for name, (same, error) in results.items() if not (same and error < AUDIO_TOLERANCE)}


def assert_parity(model, runner, names, upstream):
    assert not (failures := parity_failures(model, runner, names, upstream)), failures


def cap_speech(patch, cap):
    """Replace the length cap of these families with `cap(tokens)`. `patch` is a `pytest.MonkeyPatch`."""
    patch.setattr("tts.models.codec_lm.sampling.frame_cap", cap)
    patch.setattr("tts.models.voxcpm.prompt.patch_cap", cap)


def short_cap(tokens):
    """Allow a few frames, except for the longer sample of a designed voice."""
    return 4 if tokens < 24 else 60
