import subprocess
import sys

PROGRAM = """
import multiprocessing
import tts

ACTIONS = {
    "speak": lambda: synthesizer.speak("Hi."),
    "read": lambda: next(stream),
    "clone": lambda: synthesizer.clone(b""),
    "load": lambda: tts.load("mini").speak("Hi."),
    "close": lambda: synthesizer.close(),
}

def act(name):
    try:
        ACTIONS[name]()
        return "works"
    except tts.SynthesisError as error:
        return "refused" if "spawn" in str(error) else str(error)

def in_child(*names):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(act, names).get(100))

in_child("load")
synthesizer = tts.load("mini")
stream = synthesizer.stream("Hello there.")
in_child(*ACTIONS)
print(len(list(stream)) > 0)
"""


def test_fork_works_only_before_load():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert output.splitlines() == ["works", "refused refused refused refused works", "True"]
