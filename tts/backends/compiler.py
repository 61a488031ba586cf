"""Finds the C++ compiler, or tells the user how to install one."""

import os
import shutil
import sys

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
    raise BuildError(f"No C++ compiler was found. Using the slower eager path. {advice} to speed it up.")


def _has_apple_tools() -> bool:
    return os.system("xcode-select -p >/dev/null 2>&1") == 0
