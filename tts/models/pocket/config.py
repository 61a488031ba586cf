"""The differences between Pocket checkpoints, and the parser for Kyutai's `config.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tts.errors import ModelError

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 1920
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
LATENT_SIZE = 32

MAX_TOKENS = 50  # Kyutai's own chunk size. On longer text the model skips words.
MAX_VOICE_POSITIONS = 388  # A 30 s clip needs 377.
WINDOW = 672  # The longest voice, the longest text and that text's length cap together.


@dataclass(frozen=True)
class Codec:
    """The dimensions of Mimi's encoder or decoder."""

    layers: int = 2
    width: int = 512
    heads: int = 8
    feed_forward: int = 2048
    window: int = 250
    filters: int = 64
    taps: int = 7  # The first convolution's kernel size.


@dataclass(frozen=True)
class Architecture:
    """The defaults are those of the 100M models."""

    layers: int = 6
    width: int = 1024
    heads: int = 16
    key_heads: int = 16
    head_size: int = 64
    feed_forward: int = 4096
    rope_base: float = 10_000.0
    vocabulary: int = 4000
    token_rank: int | None = None  # The rank of a factorized token embedding.
    bottleneck: int | None = None  # The width of a projection between the backbone and the heads.
    head_layers: int = 6
    head_width: int = 512
    head_type: str = "lsd"
    voice_bos: bool = True
    voice_latent_size: int = LATENT_SIZE
    encoder: Codec = Codec()
    decoder: Codec = Codec()


@dataclass(frozen=True)
class Rules:
    """How text is prepared, and how speech is sampled and ended."""

    replace: Mapping[str, str] = field(default_factory=dict)
    semicolons_to_commas: bool = False
    pad_short_text: bool = False
    capitalize: bool = True
    end_with_mark: bool = True
    temperature: float = 0.3
    end_threshold: float = -4.0
    tail_frames: int | None = None  # Frames after the end-of-speech signal. None chooses by the number of words.


def parse_config(config: Mapping[str, Any], source: str) -> tuple[Architecture, Rules]:
    try:
        parsed = _architecture(config["flow_lm"], config["mimi"]), _rules(config)
        _check_supported(config, source)
        return parsed
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise ModelError(
            f"{source} is not a Pocket TTS configuration ({type(error).__name__}: {error}). "
            "Start from one that the pocket-tts package ships."
        ) from error


def _check_supported(config: Mapping[str, Any], source: str) -> None:
    def setting(*path: str) -> Any:
        value: Any = config
        for key in path[:-1]:
            value = value.get(key) or {}
        return value.get(path[-1])

    fixed = {
        ("mimi", "sample_rate"): (SAMPLE_RATE,),
        ("mimi", "frame_rate"): (FRAME_RATE,),
        ("mimi", "quantizer", "dimension"): (LATENT_SIZE,),
        ("mimi", "seanet", "ratios"): ([6, 5, 4],),
        ("mimi", "seanet", "pad_mode"): ("constant",),
        ("mimi", "transformer", "max_period"): (None, 10_000),
        ("mimi", "decoder_seanet", "ratios"): (None, [6, 5, 4]),
        ("mimi", "decoder_seanet", "pad_mode"): (None, "constant"),
        ("mimi", "decoder_transformer", "max_period"): (None, 10_000),
        ("flow_lm", "flow", "type"): (None, "lsd", "drifting", "pointwise"),
        ("flow_lm", "lookup_table", "tokenizer"): ("tokenizers", "sentencepiece"),
    }
    for path, allowed in fixed.items():
        if setting(*path) not in allowed:
            raise ModelError(
                f"{source} sets {'.'.join(path)} to a value that Shiftvoice does not support. "
                "Use a configuration that the pocket-tts package ships."
            )


def _architecture(lm: Mapping[str, Any], mimi: Mapping[str, Any]) -> Architecture:
    backbone = lm["transformer"]
    return Architecture(
        layers=int(backbone["num_layers"]),
        width=int(backbone["d_model"]),
        heads=int(backbone["num_heads"]),
        key_heads=int(backbone.get("num_kv_heads") or backbone["num_heads"]),
        head_size=int((backbone.get("attn_dim") or backbone["d_model"]) // backbone["num_heads"]),
        feed_forward=int(backbone.get("dim_feedforward") or backbone["d_model"] * backbone["hidden_scale"]),
        rope_base=float(backbone["max_period"]),
        vocabulary=int(lm["lookup_table"]["n_bins"]),
        token_rank=int(lm["lookup_table"].get("rank") or 0) or None,
        bottleneck=int(lm.get("z_dim") or 0) or None,
        head_layers=int(lm["flow"]["depth"]),
        head_width=int(lm["flow"]["dim"]),
        head_type=lm["flow"].get("type") or "lsd",
        voice_bos=bool(lm.get("insert_bos_before_voice")),
        voice_latent_size=int(mimi.get("inner_dim") or mimi["seanet"]["dimension"]),
        encoder=_codec(mimi["transformer"], mimi["seanet"]),
        decoder=_codec(
            mimi.get("decoder_transformer") or mimi["transformer"], mimi.get("decoder_seanet") or mimi["seanet"]
        ),
    )


def _codec(transformer: Mapping[str, Any], seanet: Mapping[str, Any]) -> Codec:
    return Codec(
        layers=int(transformer["num_layers"]),
        width=int(transformer["d_model"]),
        heads=int(transformer["num_heads"]),
        feed_forward=int(transformer["dim_feedforward"]),
        window=int(transformer["context"]),
        filters=int(seanet["n_filters"]),
        taps=int(seanet["kernel_size"]),
    )


def _rules(config: Mapping[str, Any]) -> Rules:
    return Rules(
        replace=dict(config.get("replace_characters") or {}),
        semicolons_to_commas=bool(config.get("remove_semicolons")),
        pad_short_text=bool(config.get("pad_with_spaces_for_short_inputs")),
        capitalize=bool(config.get("capitalize_first_letter", True)),
        end_with_mark=bool(config.get("append_terminal_punctuation", True)),
        temperature=float(config.get("default_temperature", Rules.temperature)),
        end_threshold=float(config.get("default_eos_threshold", Rules.end_threshold)),
        tail_frames=config.get("model_recommended_frames_after_eos"),
    )
