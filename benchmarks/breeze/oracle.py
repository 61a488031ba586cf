"""Runs the streaming runtime of Breeze's makers, as their command line does. See `benchmarks.porting.oracle`."""

import functools
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.porting.oracle import Results, seeded_sampling, serve

GUIDANCE_SCALE = 4.0
UNUSED_TENSORS = ("codec_model.",)


@functools.lru_cache(1)
def load(folder: str, device: str) -> tuple[Any, Any, Any]:
    """Return the tokenizer, the model and the codec. Their `load_runtime` would need accelerate."""
    # Import only their folder of xinference. The package itself would start much more.
    xinference: Any = find_spec("xinference")
    package = sys.modules["breeze_tts"] = ModuleType("breeze_tts")
    package.__path__ = [str(Path(xinference.origin).parent / "thirdparty" / "breeze_tts")]
    from breeze_tts.breeze_infer.runtime import update_generation_config_for_breeze
    from breeze_tts.models.breeze import BreezeForConditionalGeneration
    from qwen_tts import Qwen3TTSTokenizer
    from transformers import AutoTokenizer

    model, report = BreezeForConditionalGeneration.from_pretrained(
        folder, dtype=torch.bfloat16, attn_implementation="eager", output_loading_info=True
    )
    wrong = [name for name in report["missing_keys"] + report["unexpected_keys"] if not name.startswith(UNUSED_TENSORS)]
    assert not wrong, f"The checkpoint's tensors do not match the makers' model: {wrong}"
    update_generation_config_for_breeze(model)
    codec = Qwen3TTSTokenizer.from_pretrained(f"{folder}/audio_tokenizer")
    codec.device = codec.model.to(device).device
    return AutoTokenizer.from_pretrained(folder), (model.float() if device == "cpu" else model.to(device)).eval(), codec


@functools.lru_cache(1)  # On a GPU, a runtime captures its graphs on first use.
def runtime_for(folder: str, device: str, temperature: float) -> Any:
    tokenizer, model, codec = load(folder, device)
    from breeze_tts.models.fast_streaming import FastBreezeStreamingRuntime, FastStreamingConfig

    sampling = {"do_sample": temperature > 0, "temperature": temperature or None}
    config = FastStreamingConfig(max_seq_len=2048, fast_all=device != "cpu", **sampling)
    runtime = object.__new__(FastBreezeStreamingRuntime)
    try:
        runtime.__init__(model, codec, config, tokenizer=tokenizer)
    except RuntimeError as error:  # This is the constructor's last check. The eager path works without CUDA.
        if "requires a CUDA device" not in str(error):
            raise
    runtime._codec_chunk_frames = 1  # With their default of two, the first frame loses its oldest key.
    return runtime


def prepare(case: dict[str, Any], runtime: Any) -> Any:
    from breeze_tts.breeze_infer import templates

    request, is_guided = {"text": case["text"], "instruction": case["instructions"]}, bool(case["instructions"])
    plain, instructed = templates._tts_plain_segments, templates._tts_instruction_segments
    if case["clip"] is not None:
        plain, instructed = templates._ref_clone_tata_segments, templates._ref_edit_tata_segments
        request |= {"ref_text": case["transcript"], "ref_audio_path": "clip.wav"}
    template = templates.TemplateSpec("", ("text",), *((instructed, plain) if is_guided else (plain,)))
    scales = {
        "guidance_scale": GUIDANCE_SCALE if is_guided else 1.0,
        "guidance_scale_ref": None,
        "guidance_scale_ins": None,
    }
    with patch("soundfile.read", lambda *_, **__: (case["clip"][:, None], runtime.sample_rate)):
        arguments = runtime.tokenizer, runtime.audio_tokenizer, runtime.model, [request], template
        return templates.prepare_inputs(*arguments, **scales)


def speak(case: dict[str, Any]) -> Results:
    runtime, on_cpu = runtime_for(case["folder"], case["device"], case["temperature"]), case["device"] == "cpu"
    codes: list[list[int]] = []
    object.__setattr__(runtime.config, "max_new_tokens", case["frames"])
    if on_cpu:
        torch.set_num_threads(1)  # Their codec's cache shifts with an overlapping copy, which races on several threads.
    decode = runtime._decode_codec_frames

    def record_codes(**arguments: Any) -> Any:
        codes.extend(frame.tolist() for frame in arguments["frames"])
        return decode(**arguments)

    sampling = seeded_sampling(case["seed"]) if on_cpu else nullcontext()  # A CUDA graph could not capture it.
    with sampling, patch.object(runtime, "_decode_codec_frames", record_codes):
        for chunk in runtime.iter_audio_chunks(prepare(case, runtime)):
            yield {"audio": chunk.audio, "codes": codes}


if __name__ == "__main__":
    serve(speak)
