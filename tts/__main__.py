"""The entry point of `shiftvoice` and of `python -m tts`."""

import atexit
import os
import sys

from tts.cli import main


def run() -> None:
    """Run the command line. After a success, skip the interpreter's teardown, which takes torch half a second."""
    has_succeeded = False

    def exit_at_once() -> None:
        if has_succeeded:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)

    atexit.register(exit_at_once)  # Handlers run in reverse order, so those that the command registers still run.
    main()
    has_succeeded = True


if __name__ == "__main__":
    run()
