import gc
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support.signals import snr

from benchmarks.scoring import resample_for_scoring
from benchmarks.systems import load_piper
from benchmarks.texts import SENTENCES, TWENTY_WORDS
from training.batches import collate, make_example
from training.losses import predict
from tts.models.hub import fetch
from tts.models.mini.alignment import Cursor, DurationSampler
from tts.models.mini.config import (
    FEED_FORWARD,
    HEADS,
    LAYERS,
    MAX_STAY,
    PIPER_VOICES,
    WEIGHTS,
    WIDTH,
    WINDOW,
    state_count,
)
from tts.models.mini.network import MiniNetwork
from tts.models.mini.phonemes import phoneme_ids
from tts.models.segments import Phase, Segment
from tts.models.vits.vocoder import VocoderStream


@pytest.fixture(scope="module")
def one_pass():
    """Piper's own flow and decoder for john, under onnxruntime."""
    graph = onnx.load(fetch(PIPER_VOICES["john"]))
    inputs = ["/Add_output_0", "/Cast_2_output_0"]  # the prior, and a mask
    graph.graph.value_info.extend(onnx.helper.make_tensor_value_info(i, onnx.TensorProto.FLOAT, None) for i in inputs)
    decoder = onnx.utils.Extractor(graph).extract_model(inputs, [graph.graph.output[0].name])
    session = onnxruntime.InferenceSession(decoder.SerializeToString())

    def decode(priors):
        values = priors.T[None].numpy(), np.ones((1, 1, len(priors)), np.float32)
        return session.run(None, dict(zip(inputs, values, strict=True)))[0].ravel()

    return decode


def random_priors(mini, frames):
    return mini.runtime.network.speech.priors(torch.randn(frames, 212, generator=torch.Generator().manual_seed(0)), 1)


@pytest.mark.parametrize(("frames", "chunk"), [(50, 1), (50, 4), (50, 7), (90, 48), (50, 50), (1, 1), (5, 2)])
@pytest.mark.parametrize("flush_alone", [False, True])
def test_streamed_vocoder_matches_one_pass(mini, one_pass, frames, chunk, flush_alone):
    priors = random_priors(mini, frames)
    parts, stream = [*priors.split(chunk), *[priors[:0]] * flush_alone], VocoderStream()
    got = torch.cat([stream.push(mini.runtime.network.vocoders[1], part, part is parts[-1]) for part in parts])
    assert len(got) == 256 * frames and snr(got, one_pass(priors)) > 60


def test_vocoder_delay_equals_receptive_field(mini):
    samples = VocoderStream().push(mini.runtime.network.vocoders[1], random_priors(mini, 50), last=False)
    assert len(samples) // 256 == 50 - mini.runtime.network.vocoders[1].reach == 7


@pytest.mark.parametrize("voice", ["ljspeech", "john"])
def test_whisper_transcribes_speech(mini, whisper, voice):
    clips = [resample_for_scoring(mini.speak(text, voice, seed=0).samples, mini.sample_rate) for text in SENTENCES[:8]]
    assert whisper.clips_error_rate(SENTENCES[:8], clips) < 0.1


def test_inference_matches_training_inputs(mini):
    prompt, network = mini.model.tokenize(TWENTY_WORDS), mini.runtime.network
    runner = mini.model.create_runner(network, 1)
    runner.allocate(0, Segment(prompt, mini.library.encoded("john"), (0, 0), 0.8))
    row, latents = runner.states[0], []
    while not row.cursor.finished:
        alone = runner.phase(0) is not Phase.DECODE
        runner.execute(runner.phase(0), [0])
        latents += [] if alone else [row.previous]
    assert len(latents) > 1.5 * WINDOW
    sketch = (torch.tensor(row.cursor.starts).diff()[:, None] - 0.5).log()  # only its lengths count
    example = collate([make_example(1, torch.tensor(prompt.tokens), sketch)])
    spoken = torch.from_numpy(np.stack(latents))[None]
    predicted, _ = predict(network.speech, example, torch.nn.functional.pad(spoken, (0, 0, 1, 0))[:, :-1])
    torch.testing.assert_close(predicted, spoken, atol=1e-4, rtol=0)


def test_decoder_matches_transformers_llama():
    from transformers import LlamaConfig, LlamaModel

    shape = {"intermediate_size": FEED_FORWARD, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    theirs, ours = LlamaModel(LlamaConfig(vocab_size=3, hidden_size=WIDTH, **shape)), MiniNetwork()
    del theirs.embed_tokens
    ours.load_state_dict(load_file(WEIGHTS))
    theirs.load_state_dict(ours.decoder.state_dict())
    x = torch.randn(2, 9, WIDTH, generator=torch.Generator().manual_seed(0))
    positions, mask = torch.arange(9) + torch.tensor([[0], [300]]), torch.ones(2, 1, 9, 9, dtype=torch.bool).tril()
    expected = theirs(inputs_embeds=x, position_ids=positions, attention_mask=mask).last_hidden_state
    torch.testing.assert_close(ours.decoder(x, positions, mask), expected)


@given(st.integers(2, 9), st.lists(st.integers(0, 15), max_size=30))
def test_cursor_visits_every_state_once(phonemes, timings):
    cursor, places = Cursor(length := state_count(phonemes)), []
    while not cursor.finished:
        places += cursor.states
        cursor.move(timings.pop() if timings else 0)
    assert set(np.diff(places)) <= {0, 1} and set(places) >= set(range(length))
    assert len(cursor.starts) == length + 1 and np.diff(cursor.starts).max() <= MAX_STAY
    assert cursor.phoneme_starts == [0, *map(places.index, range(1, 2 * phonemes - 1, 2)), cursor.starts[-1]]


@pytest.mark.parametrize("spread", [0, 1])
def test_durations_follow_predicted_distribution(spread):
    moves = np.array([token.bit_count() for token in range(16)])
    logits = np.float32(moves * np.log(0.2) + (4 - moves) * np.log(0.8))  # greedy choices would never move
    timing = DurationSampler(np.random.default_rng(0), spread, bias=0)
    tokens = np.array([timing.sample(logits) for _ in range(3000)])
    lengths = np.diff(np.flatnonzero(tokens[:, None] >> np.arange(4) & 1))
    assert (lengths.mean(), lengths.std()) == pytest.approx((5, 20**0.5) if spread else (4, 0), rel=0.1)


@pytest.mark.parametrize("text", ["7.", "Oh?"])
def test_short_text_does_not_babble(mini, text):
    assert all(0.15 < mini.speak(text, seed=seed).seconds < 2 for seed in range(50))


def test_espeak_is_initialized_once(mini, monkeypatch):
    expected = mini.model.tokenize("Hello.").tokens
    monkeypatch.setattr("piper.espeakbridge.initialize", lambda *_: pytest.fail("a second start frees tables in use"))
    assert load_piper("en_US-john-medium").phonemize("Hello.")
    assert mini.model.tokenize("Hello.").tokens == expected


def test_phonemizer_leaks_no_objects():
    def blocks_after(readings):
        for number in range(readings):
            phoneme_ids(f"First, a clause; then {number} more. And a sentence?")
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(500)
    assert blocks_after(500) - before < 250  # Piper alone leaves 4,000


def test_double_brackets_are_not_phonemes(mini):
    assert mini.model.tokenize("[[knight]]").tokens == mini.model.tokenize("knight").tokens


def test_weights_are_small_enough_to_ship():
    assert WEIGHTS.stat().st_size <= 9_000_000


@pytest.mark.slow
@torch.inference_mode()
def test_deferred_vocoder_gives_the_same_audio(mini):
    runner = mini.model.create_runner(mini.runtime.config.backend.optimized_layers(mini.runtime.network), 1)

    def speak(has_time):
        runner.allocate(0, Segment(mini.model.tokenize(TWENTY_WORDS), mini.library.encoded("john"), (0, 0), 0.8))
        outputs, deferred_calls = [], 0
        while not (outputs and outputs[-1].last):
            outputs += runner.execute(runner.phase(0), [0], lambda: has_time).values()
            deferred_calls += len(runner.states[0].vocoder.uncollected)
        runner.release(0)
        return np.concatenate([output.samples for output in outputs]), deferred_calls

    (expected, none), (got, many) = speak(has_time=False), speak(has_time=True)
    assert np.array_equal(got, expected) and none == 0 and many >= 5
