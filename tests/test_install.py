"""Where `make` gets torch from, with a stand-in for PyTorch's index."""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from benchmarks.serving import free_port

ROOT = Path(__file__).parent.parent


@pytest.fixture
def make(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "constraints.txt").write_text("torch==2.0.0\n")
    for name in (".venv/pyvenv.cfg", "pyproject.toml", "requirements.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tools := tmp_path / "tools").mkdir()
    for tool in ("make", "uname", "touch"):
        (tools / tool).symlink_to(shutil.which(tool))
    plain = {"PATH": str(tools), "PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    plain |= {"PIP_TARGET": str(tmp_path / "installed"), "PIP_NO_CACHE_DIR": "1"}
    return lambda *arguments, **variables: subprocess.check_output(
        ["make", *arguments], cwd=tmp_path, env=plain | variables, text=True
    )


@pytest.fixture
def index(tmp_path):
    (folder := tmp_path / "index/torch").mkdir(parents=True)
    with zipfile.ZipFile(folder / "torch-2.0.0+cpu-py3-none-any.whl", "w") as wheel:
        about = "torch-2.0.0+cpu.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.0.0+cpu\nRequires-Dist: x\n"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_cpu_build_is_taken_where_its_index_answers(make, index, tmp_path):
    make(".venv/.torch", f"BIN={Path(sys.executable).parent}", f"TORCH_INDEX={index}")
    assert (tmp_path / "installed/torch-2.0.0+cpu.dist-info").exists()


def test_the_install_goes_on_where_it_does_not(make, tmp_path):
    said = make(
        "-s", ".venv/.torch", f"BIN={Path(sys.executable).parent}", f"TORCH_INDEX=http://127.0.0.1:{free_port()}"
    )
    assert "Taking PyPI's" in said and (tmp_path / ".venv/.torch").exists()


def test_only_linux_with_no_gpu_and_no_index_of_its_own_asks(make, tmp_path):
    assert ("whl/cpu" in make("--dry-run", "run")) == (sys.platform == "linux")
    assert "whl/cpu" not in make("--dry-run", "run", PIP_FIND_LINKS="wheels")
    (tmp_path / "tools/nvidia-smi").touch(0o755)
    assert "whl/cpu" not in make("--dry-run", "run")


def test_windows_has_its_own_folder_of_commands(make):
    planned = make("--dry-run", "run", OS="Windows_NT")
    assert ".venv/Scripts/python app.py" in planned and ".venv/bin" not in planned
