"""Kyutai's released checkpoints, each pinned to the revisions that pocket-tts 4.0.1 uses."""

from dataclasses import dataclass, replace

from tts.models.pocket.config import Architecture, Codec, Rules

GATED_REPO = "kyutai/pocket-tts"
OPEN_REPO = "kyutai/pocket-tts-without-voice-cloning"
DEFAULT_CONFIG = "english"

# By the first word of a configuration's name.
DEFAULT_VOICES = {
    "english": "alba",
    "french": "estelle",
    "german": "juergen",
    "italian": "giovanni",
    "portuguese": "rafael",
    "spanish": "lola",
    "dutch": "daan",
}
PRESETS = (  # Every configuration has all of them.
    "alba anna azelma bill_boerst caro_davy charles cosette daan eponine estelle eve fantine george giovanni jane "
    "javert jean juergen lola marius mary michael paul peter_yearsley rafael stuart_bell vera"
)

REVISIONS = {
    revision[:7]: revision
    for revision in (
        "00eac05ed3d16bdc3f6b5d598874019c34a89214",
        "08ffc58775e62aad9409511b9591c9af626270f3",
        "19f95fe2df36e79fbd9f10008595cc4c977a0fcc",
        "1e08e6a23401048648a9fdcfde2f89348215c2a7",
        "2dd944b099d06bb9edbd221fef138685711d9bf0",
        "39592ff23c9ef80098bb74895d104c26275fe2c9",
        "3e82814a68665eec246ff649b14c71331f955c06",
        "492522650173a0653b7575cdc25ae09810e5d741",
        "4e1e0a3e611c51c0b4ed8174fc10f32a54644303",
        "575d14372df89a4534bcb989870a34e77544b09f",
        "75cfe24e3142233bb81887fed3482e9652bb4a6e",
        "7f364c05d1be3faf2b234cdbe4cbb68a026d4218",
        "8843db76457a91db32077edf8dfcd1c0e3e755fd",
        "983151f13aaeab1b13c1e5e3c2c383d49a9edf3f",
        "a5ce31f3eba7a3b0cb9c24ba2015b098f278eaae",
        "a7056f505a4a8ca72d8b5fb1440071d6f1a35739",
        "d29db7978e464fb90cb3359ee0c69a273b9142cc",
        "db04f0e653473e5c7333c69686ac92b7460b0c1d",
        "e7205b6ee50e654a5ea19f0e9df2b0813b05e921",
        "e81d79e8194ad4c7ce879c87a4258ef20cbf2487",
    )
}
VOICES_REVISION = REVISIONS["a7056f5"]


@dataclass(frozen=True)
class Release:
    gated: str  # These three are keys of REVISIONS.
    open: str
    tokenizer: str
    tokenizer_of: str | None  # The configuration with its tokenizer. None means its own, and "" the repository root.
    architecture: Architecture
    rules: Rules
    tokenizer_file: str = "tokenizer.json"


_APOSTROPHES = {"’": "'", "‘": "'"}
_UNSEEN = dict.fromkeys('"“”„«»()[]', "") | _APOSTROPHES | {"–": ","}  # Marks that the training text lacked.
_ENGLISH = Rules(_APOSTROPHES)
_PLAIN = Rules(_UNSEEN)
_FRENCH = Rules(_UNSEEN | {":": ","}, semicolons_to_commas=True)
_GERMAN = Rules(_UNSEEN | {"—": ","}, semicolons_to_commas=True)
_SPANISH = Rules(_UNSEEN | {"¡": "", "¿": ""})
_100M, _24L = Architecture(), Architecture(layers=24)
_SMALL_RULES = Rules(_APOSTROPHES | {"–": ",", "—": ","}, end_threshold=-1.0)
_18M = Architecture(
    layers=8, width=512, heads=8, key_heads=8, feed_forward=512, bottleneck=64,
    head_layers=4, head_width=192, head_type="drifting",
    decoder=Codec(layers=12, width=128, heads=4, feed_forward=384, window=50, filters=32, taps=3),
)  # fmt: skip
_7M = replace(_18M, width=224, key_heads=2, feed_forward=224, token_rank=64)
_2M = replace(
    _18M, width=112, heads=3, key_heads=1, feed_forward=96, token_rank=32, head_width=64, head_type="pointwise",
    decoder=replace(_18M.decoder, layers=4, filters=24),
)  # fmt: skip

RELEASES = {
    "english": Release("db04f0e", "a7056f5", "00eac05", None, _100M, _ENGLISH),
    "english_2026-01": Release(
        "39592ff", "d29db79", "00eac05", "",
        Architecture(voice_bos=False, voice_latent_size=512), Rules(_APOSTROPHES, pad_short_text=True),
    ),
    "english_2026-04": Release("19f95fe", "d29db79", "00eac05", None, _100M, _ENGLISH),
    "english_2026-04_24l": Release("4925226", "e81d79e", "00eac05", None, _24L, _ENGLISH),
    "english_2026-09": Release("983151f", "e7205b6", "00eac05", None, _100M, _ENGLISH),
    "english_2026-09_2": Release("7f364c0", "575d143", "00eac05", "english_2026-09", _100M, _ENGLISH),
    "english_2026-09_24l": Release("983151f", "e7205b6", "00eac05", None, _24L, _ENGLISH),
    "english_2026-10": Release("db04f0e", "a7056f5", "00eac05", "english_2026-09", _100M, _ENGLISH),
    "english_drifting_26-09": Release(
        "75cfe24", "a5ce31f", "00eac05", "english_2026-09", Architecture(head_type="drifting"), _ENGLISH
    ),
    **{
        f"english_{size}{tuning}_2026-10": Release(
            "db04f0e", "a7056f5", "08ffc58", None, architecture, _SMALL_RULES, "tokenizer.model"
        )
        for size, architecture in (("2m", _2M), ("7m", _7M), ("18m", _18M))
        for tuning in ("", "_refl")
    },
    "french": Release("3e82814", "1e08e6a", "8843db7", None, _100M, _FRENCH),
    "french_24l": Release("3e82814", "1e08e6a", "8843db7", None, _24L, _FRENCH),
    "german": Release("3e82814", "1e08e6a", "4e1e0a3", None, _100M, _GERMAN),
    "german_24l": Release("2dd944b", "4e1e0a3", "4e1e0a3", None, _24L, _GERMAN),
    "italian": Release("3e82814", "1e08e6a", "4e1e0a3", None, _100M, _PLAIN),
    "italian_24l": Release("3e82814", "1e08e6a", "4e1e0a3", None, _24L, _PLAIN),
    "portuguese": Release("3e82814", "1e08e6a", "4e1e0a3", None, _100M, _PLAIN),
    "portuguese_24l": Release("2dd944b", "4e1e0a3", "4e1e0a3", None, _24L, _PLAIN),
    "spanish": Release("3e82814", "1e08e6a", "4e1e0a3", None, _100M, _SPANISH),
    "spanish_24l": Release("2dd944b", "4e1e0a3", "4e1e0a3", None, _24L, _SPANISH),
    "dutch": Release("3e82814", "1e08e6a", "4e1e0a3", None, _100M, _PLAIN),
    "dutch_24l": Release("2dd944b", "4e1e0a3", "4e1e0a3", None, _24L, _PLAIN),
}  # fmt: skip
