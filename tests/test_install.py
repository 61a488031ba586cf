"""How `make` checks the platform, creates `.venv` and gets torch, with stand-ins for Python and PyTorch's index."""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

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
        ["make", *arguments], cwd=tmp_path, env=plain | variables, text=True, stderr=subprocess.STDOUT
    )


FAKE_PYTHON = """#!{executable} -S
import os, platform, shutil, sys, sysconfig

sys.version_info, sys.version, sys.platform = {version}, "{version}", "{system}"
sysconfig.get_platform, platform.machine = lambda: "{build}", lambda: "{build}".rpartition("-")[2]
platform.mac_ver, platform.libc_ver = lambda: ("{macos}",), lambda: {libc}
if sys.argv[1:3] == ["-m", "venv"]:
    if "--clear" in sys.argv:
        shutil.rmtree(".venv", ignore_errors=True)
    os.makedirs(".venv/bin", exist_ok=True)
    shutil.copy(__file__, ".venv/bin/python")
    open(".venv/pyvenv.cfg", "w").close()
    open(".venv/bin/pip.py", "w").close()
elif sys.argv[1] == "-c":
    exec(sys.argv[2])
else:
    print("Python {version[0]}.{version[1]} ran", *sys.argv[1:])
"""


@pytest.fixture
def python(make, tmp_path):
    """Put a stand-in for Python on the path. It can create a `.venv`, and it only reports any other command."""
    (tmp_path / ".venv/pyvenv.cfg").unlink()

    def install(name, version=(3, 12), system="linux", build="linux-x86_64", macos="", libc=("glibc", "2.36")):
        facts = {"version": version, "system": system, "build": build, "macos": macos, "libc": libc}
        (tmp_path / "tools" / name).write_text(FAKE_PYTHON.format(executable=sys.executable, **facts))
        (tmp_path / "tools" / name).chmod(0o755)

    return install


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


def test_cpu_torch_index_is_used(make, index, tmp_path):
    make(".venv/.torch", f"BIN={Path(sys.executable).parent}", f"TORCH_INDEX={index}")
    assert (tmp_path / "installed/torch-2.0.0+cpu.dist-info").exists()


def test_unreachable_cpu_index_is_skipped(make, tmp_path):
    said = make(
        "-s", ".venv/.torch", f"BIN={Path(sys.executable).parent}", f"TORCH_INDEX=http://127.0.0.1:{free_port()}"
    )
    assert "Taking PyPI's" in said and (tmp_path / ".venv/.torch").exists()


def test_cpu_index_only_on_linux_without_gpu(make, tmp_path):
    assert ("whl/cpu" in make("--dry-run", "run")) == (sys.platform == "linux")
    assert "whl/cpu" not in make("--dry-run", "run", PIP_FIND_LINKS="wheels")
    (tmp_path / "tools/nvidia-smi").touch(0o755)
    assert "whl/cpu" not in make("--dry-run", "run")


def test_windows_uses_scripts_folder(make):
    planned = make("--dry-run", "run", OS="Windows_NT")
    assert ".venv/Scripts/python app.py" in planned and ".venv/bin" not in planned


@pytest.mark.parametrize(
    ("platform", "message"),
    [
        ({"version": (3, 10)}, "Python 3.11 to 3.14"),
        ({"version": (3, 15)}, "Python 3.11 to 3.14"),
        ({"system": "darwin", "build": "macosx-x86_64", "macos": "15.1"}, "Intel Mac"),
        ({"system": "darwin", "build": "macosx-arm64", "macos": "13.6.1"}, "macOS 14"),
        ({"system": "win32", "build": "win-arm64"}, "Windows on Arm"),
        ({"libc": ("glibc", "2.17")}, "glibc 2.28"),
        ({"libc": ("", "")}, "glibc 2.28"),
    ],
)
def test_unsupported_platform_is_refused(make, python, tmp_path, platform, message):
    python("python3", **platform)
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        make("-s", "run")
    assert message in refusal.value.output and not list((tmp_path / ".venv").iterdir())


@pytest.mark.parametrize(
    "platform",
    [
        {"version": (3, 11), "build": "linux-aarch64"},
        {"version": (3, 14), "system": "darwin", "build": "macosx-arm64", "macos": "14.0"},
        {"system": "win32", "build": "win-amd64"},
    ],
)
def test_supported_platform_installs_once(make, python, platform):
    python("python3", **platform)
    assert "pip install" in make("-s", "run")
    assert "pip install" not in (again := make("-s", "run")) and "ran app.py" in again


@pytest.mark.parametrize("fault", ["unsupported Python", "other Python", "no pip"])
def test_broken_venv_is_replaced(make, python, tmp_path, fault):
    python("python3", {"unsupported Python": (3, 15), "other Python": (3, 13), "no pip": (3, 12)}[fault])
    python("python3.12")
    subprocess.run([tmp_path / "tools/python3", "-m", "venv", ".venv"], cwd=tmp_path, check=True)
    for stamp in (".torch", ".run"):
        (tmp_path / ".venv" / stamp).touch()
    if fault == "no pip":  # Debian's Python leaves this behind when python3-venv is not installed.
        (tmp_path / ".venv/bin/pip.py").unlink()
    assert "Python 3.12 ran -m pip install --constraint constraints.txt --editable" in make("run", "PYTHON=python3.12")
    assert make("-s", "run") == "Python 3.12 ran app.py\n"


def test_pip_and_make_accept_same_pythons():
    accepted = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert list(accepted.filter(["3.10.9", "3.11.0", "3.14.9", "3.15.0"])) == ["3.11.0", "3.14.9"]


def test_cuda_check_uses_space_torch_version(make):
    (pin,) = (line for line in (ROOT / "constraints.txt").read_text().splitlines() if line.startswith("torch=="))
    assert pin.replace("==", "===") in make("--dry-run", "check-cuda-build")
