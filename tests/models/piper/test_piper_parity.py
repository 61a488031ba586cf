"""Compares the family with Piper's own package, on real voices and on random ones in its export format."""

import numpy as np
import pytest
from piper import PiperVoice, SynthesisConfig
from support.piper import random_voice, write_config
from support.signals import snr

import tts
from benchmarks.scoring import resample_for_scoring
from benchmarks.systems import PIPER_VOICES, load_piper
from benchmarks.texts import SENTENCES, TWENTY_WORDS
from tts.models.registry import open_model
from tts.settings import Settings

POLISH = "Dzień dobry, jak się masz?"
SAMPLES = {
    "pl": POLISH,
    "de": "Über sieben Brücken musst du gehen, sagte er.",
    "en-us": "We all heard the bell; it rang 12 times.",
    "fr": "Les enfants ont mangé du pain, puis ils sont partis.",
    "pt-br": "Não há nada como um dia após o outro.",
    "ru": "Съешь же ещё этих мягких булок, да выпей чаю!",
    "el": "Η γάτα και ο σκύλος παίζουν.",
    "hi": "यह एक परीक्षण है, और इसमें 25 शब्द नहीं हैं।",
    "ar": "مرحبا بالعالم، كيف حالك؟",
    "fa": "امروز هوا خوب است.",
    "tr": "İyi günler, nasılsınız?",
    "vi": "Hôm nay trời đẹp quá.",
    "ka": "გამარჯობა, როგორ ხარ?",
    "cmn": "今天天气很好。",
}


def without_noise(piper, text, speaker=None):
    options = SynthesisConfig(speaker, noise_scale=0, noise_w_scale=0, normalize_audio=False)
    (chunk,) = piper.synthesize(text, options, include_alignments=True)
    return chunk


def assert_same(got, expected):
    assert len(got) == len(expected) and snr(got, expected) > 60


def on_kernels(model):
    synthesizer = tts.Synthesizer.open(Settings.from_env(model=str(model), compile="aot"))
    assert synthesizer.runtime.network.is_optimized and not synthesizer.notices
    return synthesizer


@pytest.mark.parametrize("voice", PIPER_VOICES)
def test_real_voice_matches_piper(voice, whisper):
    text = "No, not now." if voice.endswith("high") else TWENTY_WORDS
    with on_kernels(f"piper:{voice}") as synthesizer:
        expected = without_noise(load_piper(voice), text).audio_float_array
        assert_same(synthesizer.speak(text, temperature=0, level=False).samples, expected)
        clips = [resample_for_scoring(synthesizer.speak(each, seed=0).samples, 22_050) for each in SENTENCES[:4]]
    assert whisper.clips_error_rate(SENTENCES[:4], clips) < 0.15


@pytest.mark.parametrize("load", [tts.load, on_kernels])
def test_each_speaker_of_a_16_khz_voice_matches_piper(polish_voice, load):
    piper = PiperVoice.load(polish_voice)
    with load(polish_voice) as synthesizer:
        assert [voice.name for voice in synthesizer.voices()] == ["ala", "ola", "ela"]
        audios = [synthesizer.speak(POLISH, name, temperature=0, level=False) for name in ("ala", "ela")]
    for audio, speaker in zip(audios, (0, 2), strict=True):
        assert_same(audio.samples, without_noise(piper, POLISH, speaker).audio_float_array)
    assert audios[0].sample_rate == 16_000 and snr(audios[0].samples[:4000], audios[1].samples[:4000]) < 40


def test_deep_decoder_without_node_names_matches_piper(tmp_path):
    file = random_voice(tmp_path / "old.onnx", is_high=True, has_node_names=False)
    with on_kernels(file) as synthesizer:
        for text in ("A.", f"{POLISH[:-1]} " * 4):
            expected = without_noise(PiperVoice.load(file), text).audio_float_array
            assert_same(synthesizer.speak(text, temperature=0, level=False, normalize=False).samples, expected)


def test_seed_decides_the_noise_at_pipers_strength(polish_voice):
    with tts.load(polish_voice) as synthesizer:
        first, other, again = (synthesizer.speak(POLISH, seed=seed, level=False).samples for seed in (1, 2, 1))
        prior, ids = synthesizer.runtime.engine.runner._prior, [1, 0, *[14, 0] * 50, 2]
    assert np.array_equal(first, again) and len(first) != len(other)
    prior._config = prior._config.model_copy(update={"duration_noise_scale": 0})
    quiet, noisy = (prior.sample(ids, 0, temperature, np.random.default_rng(0)).frames for temperature in (0, 1))
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": np.float32([0, 1, 0]), "sid": [0]}
    deviation = prior._session.run(None, inputs | {"duration_noise": np.zeros((1, 2, len(ids)), np.float32)})[2]
    assert np.std((noisy - quiet) / deviation[0].T) == pytest.approx(0.667, rel=0.03)


def test_word_times_equal_pipers_alignment(polish_voice):
    chunk = without_noise(PiperVoice.load(polish_voice, include_alignments=True), POLISH)
    ends = np.cumsum([each.num_samples for each in chunk.phoneme_alignments]) / 16_000
    spaces = [index for index, each in enumerate(chunk.phoneme_alignments) if each.phoneme == " "]
    with tts.load(polish_voice) as synthesizer:
        marks = synthesizer.speak(POLISH, temperature=0, level=False).marks
    assert [mark.text for mark in marks] == POLISH.split()
    assert [mark.start for mark in marks] == pytest.approx(ends[[0, *spaces]])
    assert marks[-1].end == pytest.approx(ends[-2])


@pytest.mark.parametrize(
    ("espeak", "text", "fields"),
    [
        *((espeak, text, {}) for espeak, text in SAMPLES.items()),
        ("he", "שלום עולם, מה שלומך?", {"phoneme_type": "hebrew"}),
        ("en-us", "I know my town.", {"vowel_clusters": [["a", "ɪ"], ["o", "ʊ"], ["a", "ʊ"]]}),
        ("pl", "ala ma kota.", {"phoneme_type": "text"}),
    ],
)
def test_phoneme_ids_match_piper(espeak, text, fields, polish_voice, tmp_path):
    (file := tmp_path / "voice.onnx").touch()
    write_config(file, espeak, **fields)
    piper, model = PiperVoice.load(polish_voice, f"{file}.json"), open_model(str(file))
    (phonemes,) = piper.phonemize(text)
    ids = [number for group in model._phonemizer.ids(model.tokenize(text).tokens) for number in group]
    assert ids == piper.phonemes_to_ids(phonemes) and len(ids) > len(text)
