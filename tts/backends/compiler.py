"""Finds the system's C++ compiler, which AOTInductor needs for the decode step, and controls compiler processes."""

import os
import shutil
import signal
import sys
from contextlib import suppress

INSTALL_ADVICE = {
    "darwin": "Run `xcode-select --install`",
    "win32": "Install Microsoft's C++ Build Tools, and start from their x64 Native Tools prompt, which has `cl`,",
}


class BuildError(Exception):
    """An optimization could not be built. The message is shown to the user as a notice, and a slower path is used."""


def find_compiler() -> str:
    """Return the path of `CXX` or of the platform's usual compiler. Raise `BuildError` if there is none."""
    names = ["cl"] if sys.platform == "win32" else ["clang++"] if sys.platform == "darwin" else ["g++", "clang++"]
    for name in [os.environ["CXX"]] if "CXX" in os.environ else names:
        # Without the command line tools, macOS has a stub of this name that opens an installation dialog.
        if (path := shutil.which(name)) and (sys.platform != "darwin" or _has_apple_tools()):
            return path
    advice = INSTALL_ADVICE.get(sys.platform, "Install g++ or clang++")
    raise BuildError(
        f"No C++ compiler was found, so the decode step is not compiled. {advice} for a little more speed."
    )


def _has_apple_tools() -> bool:
    return os.system("xcode-select -p >/dev/null 2>&1") == 0


def signal_group(leader: int, name: str) -> None:
    """Send the named signal to a process group. This does nothing on Windows, or if the whole group has exited."""
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(leader, getattr(signal, name))


def set_group_paused(leader: int, paused: bool) -> None:
    """Stop or continue a process group. Even at a low priority, it uses a container's quota and memory bandwidth."""
    signal_group(leader, "SIGSTOP" if paused else "SIGCONT")
