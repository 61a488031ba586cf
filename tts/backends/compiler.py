"""The C++ compiler, and what to tell a user who has none."""

import os
import shutil
import sys

INSTALL_ADVICE = {
    "darwin": "Run `xcode-select --install`",
    "win32": "Install Microsoft's C++ Build Tools, and start from their x64 Native Tools prompt, which has `cl`,",
}


class BuildError(Exception):
    """Its message is a notice for the user."""


def find_compiler() -> str:
    usual = ["cl"] if sys.platform == "win32" else ["clang++"] if sys.platform == "darwin" else ["g++", "clang++"]
    for name in [os.environ["CXX"]] if "CXX" in os.environ else usual:
        # Without its tools, macOS has a stand-in at this name, which would open a dialogue.
        if (path := shutil.which(name)) and (sys.platform != "darwin" or _has_apple_tools()):
            return path
    advice = INSTALL_ADVICE.get(sys.platform, "Install g++ or clang++")
    raise BuildError(f"No C++ compiler was found, so speech stays on the slower eager path. {advice} to compile it.")


def _has_apple_tools() -> bool:
    return os.system("xcode-select -p >/dev/null 2>&1") == 0
