"""Word error rate on sentences that training never saw, beside Piper in the same run."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from piper import PiperVoice, SynthesisConfig

import tts
from benchmarks.judges import Wav2Vec2, Whisper, for_judges
from benchmarks.piper_peer import load_piper
from benchmarks.texts import SENTENCES
from tts.audio.pcm import Samples
from tts.models.mini.piper_voices import PIPER_VOICES
from tts.settings import PRECISIONS

Speaker = Callable[[str, int], Samples]


def _piper(voice: PiperVoice, config: SynthesisConfig, text: str, seed: int) -> Samples:
    samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, config)])
    return for_judges(samples, voice.config.sample_rate)


def _ours(synthesizer: tts.Synthesizer, voice: str, text: str, seed: int) -> Samples:
    return for_judges(synthesizer.speak(text, voice, seed).samples, synthesizer.sample_rate)


def _speakers(model: str, precisions: list[str]) -> Iterator[tuple[str, str, Speaker]]:
    for voice in PIPER_VOICES:
        piper = load_piper(voice, torch.get_num_threads())
        yield "Piper, defaults", voice, partial(_piper, piper, SynthesisConfig())
        yield "Piper, noise off", voice, partial(_piper, piper, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    for precision in precisions:
        with tts.load(model, precision, tune=False) as synthesizer:
            synthesizer.warm_up()
            for voice in [each.name for each in synthesizer.voices() if each.built_in][:2]:
                yield f"{model}, {precision}, {synthesizer.path}", voice, partial(_ours, synthesizer, voice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini", help="an English one")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--sentences", type=int, default=len(SENTENCES))
    args = parser.parse_args()
    sentences, whisper, wav2vec2 = SENTENCES[: args.sentences], Whisper(), Wav2Vec2()

    print(f"{len(sentences)} sentences, {sum(len(sentence.split()) for sentence in sentences)} words\n")
    print("| System | Voice | whisper-base | wav2vec2-base-960h |\n|---|---|---|---|", flush=True)
    for system, voice, speak in _speakers(args.model, args.precision):
        clips = [speak(sentence, seed) for seed, sentence in enumerate(sentences)]
        rates = whisper.judge(sentences, clips), whisper.error_rate(sentences, list(map(wav2vec2.transcribe, clips)))
        print(f"| {system} | {voice} | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main()
