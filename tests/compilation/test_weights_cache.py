import gc
import shutil
import subprocess
import sys
import threading
from subprocess import CalledProcessError
from unittest.mock import Mock

import psutil
import pytest
from support.servers import eventually
from support.signals import snr

import tts
from tts.backends.cpu.kernels import build
from tts.imports import collection_paused
from tts.models.fingerprints import id_of_files
from tts.models.mini.model import MiniModel
from tts.settings import Settings

TEXT = "We all heard the bell."


@pytest.fixture
def cache(tmp_path):
    """A cache folder with the kernels, but no weights."""
    library = build.ensure_built(Settings.from_env().cache_dir)
    (folder := tmp_path / "cache").mkdir()
    for file in library.parent.glob(f"{library.name}*"):
        shutil.copy(file, folder)
    return folder


def speak(cache, model, **options):
    with tts.Synthesizer.open(Settings.from_env(model=str(model), compile="aot", cache_dir=cache, **options)) as opened:
        assert opened.runtime.network.is_optimized and not opened.notices
        return opened.speak(TEXT, opened.voices()[-1], seed=1).samples


def test_warm_start_reads_no_checkpoint(cache, mini, monkeypatch):
    first = speak(cache, "mini")
    monkeypatch.setattr(MiniModel, "load_network", lambda *_, **__: pytest.fail("The checkpoint was loaded."))
    monkeypatch.setattr("tts.compilation.config.inspect.getfile", lambda _: sys.modules[MiniModel.__module__].__file__)
    assert snr(speak(cache, "mini"), first) > 100 and snr(first, mini.speak(TEXT, "john", 1).samples) > 60

    code = "import sys, tts.cli; tts.cli.main(sys.argv[1:]); assert not {'onnx', 'httpx', 'httpx2'} & set(sys.modules)"
    monkeypatch.setenv("TTS_COMPILE", "aot")
    monkeypatch.setenv("TTS_CACHE_DIR", str(cache))
    subprocess.run([sys.executable, "-c", code, "say", TEXT, "-o", cache / "speech.wav"], check=True)


@pytest.mark.parametrize("damage", ["truncated", "overwritten", "no checksum", "unreadable"])
def test_damaged_file_is_rebuilt(cache, tiny_folder, damage):
    expected, (file,) = speak(cache, tiny_folder), cache.glob("*.weights")
    data, half = file.read_bytes(), file.stat().st_size // 2
    file.unlink()  # The first synthesizer may still map it.
    file.write_bytes({"truncated": data[:half], "overwritten": data[:half].ljust(len(data), b"x")}.get(damage, data))
    checksum = file.with_name(f"{file.name}.sum")
    if damage == "no checksum":
        checksum.unlink()
    if damage == "unreadable":
        file.write_bytes(data[:half])
        checksum.write_text(id_of_files([file]))
    assert snr(speak(cache, tiny_folder), expected) > 100
    assert file.stat().st_size == len(data) and b"x" * 100 not in file.read_bytes()
    assert checksum.read_text() == id_of_files([file])


def test_changed_weights_replace_only_their_own_file(cache, tiny_folder, tmp_path):
    from safetensors.torch import load, save_file

    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    speak(cache, folder, precision="fast")
    (fast,) = cache.glob("*.weights")
    before = speak(cache, folder)
    tensors = load((folder / "model.safetensors").read_bytes())
    tensors["mimi.decoder.model.0.conv.weight"].neg_()
    save_file(tensors, folder / "model.safetensors")
    assert snr(speak(cache, folder), before) < 40
    assert fast.exists() and len(list(cache.glob("*.weights"))) == len(list(cache.glob("*.weights.sum"))) == 2


def test_full_disk_only_logs_a_warning(cache, tiny_folder, monkeypatch, caplog):
    monkeypatch.setattr("torch.save", Mock(side_effect=OSError("No space left on device")))
    assert len(speak(cache, tiny_folder)) and "Could not store the packed weights" in caplog.text
    assert not [*cache.glob("*.weights"), *cache.glob(".*.part")]


def test_first_start_speaks_before_the_kernels_are_built(cache, tmp_path, monkeypatch):
    may_finish = threading.Event()

    def compile_slowly(out, **_):
        assert may_finish.wait(60)
        shutil.copy(cache / out.name, out)

    monkeypatch.setattr(build, "compile_library", compile_slowly)
    monkeypatch.setenv("TTS_COMPILE", "aot")
    monkeypatch.setenv("TTS_CACHE_DIR", str(tmp_path / "empty"))
    with tts.load("mini") as synthesizer:
        early = synthesizer.speak(TEXT, seed=1).samples
        assert not synthesizer.runtime.network.is_optimized
        may_finish.set()
    with tts.load("mini") as synthesizer:  # Closing the first one has completed the cache.
        assert synthesizer.runtime.network.is_optimized and snr(synthesizer.speak(TEXT, seed=1).samples, early) > 60


def test_interrupt_kills_a_first_build(tmp_path, monkeypatch):
    def compilers():
        return [child for child in psutil.Process().children(recursive=True) if "ziglang" in str(child.cmdline())]

    monkeypatch.setenv("TTS_COMPILE", "aot")
    monkeypatch.setenv("TTS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tts.engine.admission.AdmissionController.has_low_buffer", True)  # This stops the compilers.
    with pytest.raises(KeyboardInterrupt), tts.load("mini"):
        running = eventually(compilers)
        raise KeyboardInterrupt
    eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in running))
    assert not build.is_built(tmp_path) and not list(tmp_path.glob("*.weights"))


def test_failed_build_runs_once(tmp_path, tiny_folder, monkeypatch):
    monkeypatch.setattr(build, "compile_library", failing := Mock(side_effect=CalledProcessError(1, "", stderr=b"why")))
    with tts.Synthesizer.open(Settings.from_env(model=str(tiny_folder), compile="aot", cache_dir=tmp_path)) as opened:
        assert "kernels.log" in opened.notices[0] and failing.call_count == 1


def test_garbage_collector_is_restored():
    gc.unfreeze()  # A server in an earlier test may have frozen the heap.
    with pytest.raises(ImportError), collection_paused():
        assert not gc.isenabled()
        raise ImportError
    assert gc.isenabled()
