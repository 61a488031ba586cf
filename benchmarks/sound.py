"""Measure the audio quality of a model and of Piper, on text that is not in mini's training corpus.

For each voice and precision, the script prints the predicted mean opinion score (MOS), the pitch range, and the word
error rate (WER) from two speech recognisers.

The MOS is the mean of Distill-MOS over 30 passages of three sentences. The pitch range is the median distance, in
semitones, from the 5th to the 95th percentile. The WER is over 200 sentences (1,578 words). Whisper transcribes four
sentences at a time, and both recognisers' transcripts go through its English normaliser.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnxruntime
import torch
from piper import PiperVoice

import tts
from benchmarks.scoring import MosPredictor, Wav2Vec2, Whisper, pitch_range, resample_for_scoring
from benchmarks.systems import load_piper
from benchmarks.texts import PASSAGES, SENTENCES
from tts.audio.pcm import Samples
from tts.models.mini.config import PIPER_VOICES
from tts.models.piper.hub_index import VoiceName
from tts.settings import PRECISIONS

Speaker = Callable[[str, int], Samples]  # Takes a text and a seed, and returns audio at `SCORING_RATE`.

COLUMNS = ("System", "Voice", "Predicted MOS", "Worst MOS difference from Piper", "Pitch range")
ASR_COLUMNS = ("WER, whisper-base", "WER, wav2vec2-base-960h")


@dataclass(frozen=True)
class Quality:
    passage_mos: list[float]
    pitch_range: float  # The median over the passages, in semitones.

    @property
    def mos(self) -> float:
        return float(np.mean(self.passage_mos))

    def worst_difference(self, other: "Quality") -> float:
        """Return the lowest value of this MOS minus the other's MOS for the same passage."""
        return float(np.subtract(self.passage_mos, other.passage_mos).min())


def measure_quality(predictor: MosPredictor, speak: Speaker, passages: Sequence[str]) -> Quality:
    clips = [speak(passage, seed) for seed, passage in enumerate(passages)]
    return Quality(list(map(predictor.score, clips)), float(np.median(list(map(pitch_range, clips)))))


def error_rates(whisper: Whisper, wav2vec2: Wav2Vec2, speak: Speaker, sentences: Sequence[str]) -> tuple[float, float]:
    clips = [speak(sentence, seed) for seed, sentence in enumerate(sentences)]
    return whisper.clips_error_rate(sentences, clips), whisper.error_rate(
        sentences, list(map(wav2vec2.transcribe, clips))
    )


def piper_speaker(voice: str) -> Speaker:
    """Return Piper with its default settings. It is seeded only once, so its audio depends on the order of calls."""
    onnxruntime.set_seed(0)
    return partial(_piper, load_piper(voice, torch.get_num_threads()))


def shiftvoice_speaker(synthesizer: tts.Synthesizer, voice: str) -> Speaker:
    return lambda text, seed: resample_for_scoring(
        synthesizer.speak(text, voice, seed).samples, synthesizer.sample_rate
    )


def _piper(voice: PiperVoice, text: str, seed: int) -> Samples:
    samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    return resample_for_scoring(samples, voice.config.sample_rate)


def _speakers(model: str, precisions: list[str], voices: list[str] | None) -> Iterator[tuple[str, str, Speaker]]:
    family, _, own = model.partition(":")
    for name in [own] if family == "piper" and own else [f"en_US-{voice}-medium" for voice in PIPER_VOICES]:
        yield "Piper", VoiceName.parse(name).dataset, piper_speaker(name)
    for precision in precisions:
        with tts.load(model, precision, tune=False) as synthesizer:
            synthesizer.warm_up()
            for voice in voices or [each.name for each in synthesizer.voices() if each.built_in][:2]:
                yield f"{model}, {precision}, {synthesizer.path}", voice, shiftvoice_speaker(synthesizer, voice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="mini", help="a model that speaks English; `piper:VOICE` is compared with that voice"
    )
    parser.add_argument("--voice", nargs="+", help="the voices to measure (default: the first two built-in ones)")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--passages", type=int, default=30, help="how many passages to use for MOS and pitch")
    parser.add_argument("--sentences", type=int, default=len(SENTENCES), help="how many sentences to use for WER")
    args = parser.parse_args()
    if min(args.passages, args.sentences) < 1:
        parser.error("--passages and --sentences must be at least 1")
    passages, sentences = PASSAGES[: args.passages], SENTENCES[: args.sentences]
    predictor, whisper, wav2vec2 = MosPredictor(), Whisper(), Wav2Vec2()

    print(f"{len(passages)} passages; {len(sentences)} sentences of {len(' '.join(sentences).split())} words\n")
    print(f"| {' | '.join(COLUMNS + ASR_COLUMNS)} |\n{'|---' * len(COLUMNS + ASR_COLUMNS)}|", flush=True)
    piper_quality: dict[str, Quality] = {}
    for system, voice, speak in _speakers(args.model, args.precision, args.voice):
        quality, worst = measure_quality(predictor, speak, passages), ""
        if system == "Piper":
            piper_quality[voice] = quality
        else:  # A voice that Piper lacks is compared with Piper's first voice.
            worst = f"{quality.worst_difference(piper_quality.get(voice) or next(iter(piper_quality.values()))):+.2f}"
        rates = " | ".join(f"{rate:.1%}" for rate in error_rates(whisper, wav2vec2, speak, sentences))
        print(f"| {system} | {voice} | {quality.mos:.2f} | {worst} | {quality.pitch_range:.1f} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
