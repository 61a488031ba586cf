import asyncio
import itertools
import threading

import numpy as np
import pytest
from support.servers import eventually
from support.signals import snr

import tts
from benchmarks.texts import long_text


async def written(*pieces, closed=None):
    """Pieces, and then silence for ever if there is a `closed` to set at the end."""
    try:
        for piece in pieces:
            await asyncio.sleep(0)
            if isinstance(piece, Exception):
                raise piece
            yield piece
        if closed:
            await asyncio.Future()
    finally:
        if closed:
            closed.set()


def holds_nothing(synthesizer):
    planning = any(thread.name == "shiftvoice-text" for thread in threading.enumerate())
    return not planning and synthesizer.runtime.engine.stats().rows_in_use == 0


def test_async_text_matches_sync_text(mini):
    pieces = ["When it stopped, it weighed 2.", "75 kilos"]

    async def listen(text):
        return np.concatenate([chunk.samples async for chunk in mini.stream(text, seed=2)])

    async def main():
        return await asyncio.gather(listen(written(*pieces)), listen(iter(pieces)), listen(written(*pieces)))

    expected = mini.speak(iter(pieces), seed=2).samples
    assert all(snr(samples, expected) > 60 for samples in asyncio.run(main()))


@pytest.mark.parametrize("how", ["task", "cancel", "break", "drop"])
def test_leaving_stops_writer_and_frees_rows(mini, how):
    async def main():
        closed, heard = asyncio.Event(), asyncio.Event()

        async def listen():
            if how == "drop":
                async for _ in mini.stream(written("Let me check.", closed=closed)):
                    return
            async with mini.stream(written("Let me check.", closed=closed)) as speech:
                async for _ in speech:
                    heard.set()
                    if how == "break":
                        break
                    if how == "cancel":
                        speech.cancel()

        task = asyncio.create_task(listen())
        if how == "task":
            await heard.wait()
            task.cancel()
        (outcome,) = await asyncio.gather(task, return_exceptions=True)
        await asyncio.wait_for(closed.wait(), 60)
        return type(outcome)

    assert asyncio.run(main()) is {"task": asyncio.CancelledError, "cancel": tts.SpeechCancelledError}.get(
        how, type(None)
    )
    eventually(lambda: holds_nothing(mini))


@pytest.mark.parametrize(("fault", "kind"), [(KeyError("lost"), KeyError), (None, tts.InputError)])
def test_writer_error_follows_earlier_speech(mini, fault, kind):
    marks = []

    async def main():
        async for chunk in mini.stream(written("This is fine. ", fault)):
            marks.extend(chunk.marks)

    with pytest.raises(kind):
        asyncio.run(main())
    assert marks[-1].text == "fine."


def test_endless_writer_does_not_block_loop(mini):
    async def endless():
        for piece in itertools.cycle(["On ", "it ", "goes. "]):
            yield piece

    async def main():
        async with mini.stream(endless()) as speech:
            return await anext(speech)

    assert asyncio.run(main()).seconds


def test_async_text_needs_async_for(mini):
    with pytest.raises(tts.InputError, match="async for"):
        mini.speak(written("Hello."))


def test_cancel_raises_speech_cancelled_error(mini):
    with mini.stream(long_text(20)) as speech, pytest.raises(tts.SpeechCancelledError) as stop:
        for _ in speech:
            speech.cancel()
    assert isinstance(stop.value, tts.SynthesisError)
