"""The voices on the hub. A voice's name has the form `LOCALE-DATASET-QUALITY`, such as `en_GB-cori-high`."""

import difflib
import functools
import json
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from tts.errors import InputError
from tts.models.hub import HubFile, fetch
from tts.models.vits import PIPER_REPO, PIPER_REVISION

INDEX = HubFile(
    PIPER_REPO, "voices.json", PIPER_REVISION, "d842a182959bdff6014a726b25e4b9dc882ed745ca5419b33bfb3b80007fcde4"
)
QUALITIES = ("medium", "high", "low", "x_low")  # In the order of our preference. `high` takes six times the work.

# One voice for each language: a medium one with a single speaker, where there is one. The only voice under `sr` has
# Sorbian speakers, so Serbian has no default.
DEFAULT_VOICES = """
    af_ZA-google-medium ar_JO-kareem-medium bg_BG-dimitar-medium bn_BD-google-medium ca_ES-upc_ona-medium
    cs_CZ-jirka-medium cy_GB-gwryw_gogleddol-medium da_DK-talesyntese-medium de_DE-thorsten-medium
    el_GR-rapunzelina-medium en_US-ljspeech-medium es_ES-davefx-medium et_EE-news-medium eu_ES-maider-medium
    fa_IR-amir-medium fi_FI-harri-medium fr_FR-siwis-medium gu_IN-google-medium he_IL-saspeech-medium
    hi_IN-pratham-medium hu_HU-anna-medium hy_AM-gor-medium id_ID-news_tts-medium is_IS-salka-medium
    it_IT-paola-medium ja_JP-hi_fi_captain-medium ka_GE-natia-medium kk_KZ-issai-high kn_IN-google-medium
    ko_KR-kss-medium ku_TR-berfin_renas-medium lb_LU-marylux-medium lt_LT-ingute-medium lv_LV-aivars-medium
    ml_IN-meera-medium mr_IN-google-medium ne_NP-chitwan-medium nl_NL-pim-medium no_NO-talesyntese-medium
    pl_PL-gosia-medium pt_BR-faber-medium ro_RO-mihai-medium ru_RU-denis-medium si_LK-google-medium
    sk_SK-lili-medium sl_SI-artur-medium sq_AL-edon-medium sv_SE-nst-medium sw_CD-lanfrica-medium
    ta_IN-google-medium te_IN-padmavathi-medium th_TH-tsync2-medium tr_TR-dfki-medium uk_UA-ukrainian_tts-medium
    ur_PK-fasih-medium uz_UZ-cv30fd02-medium vi_VN-vais1000-medium zh_CN-huayan-medium
"""


class VoiceName(NamedTuple):
    locale: str
    dataset: str
    quality: str

    @classmethod
    def parse(cls, name: str) -> Self:
        if not (match := re.fullmatch(rf"([a-z]{{2,3}}_[A-Z]{{2}})-(\w+)-({'|'.join(QUALITIES)})", name)):
            raise InputError(
                f"{name!r:.60} is not the name of a Piper voice, such as en_GB-cori-high. "
                "Run `shiftvoice voices --language CODE` to list them."
            )
        return cls(*match.groups())

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def language(self) -> str:
        return self.locale.partition("_")[0]

    @property
    def licence_url(self) -> str:
        return f"https://huggingface.co/{PIPER_REPO}/blob/main/{self._folder}/MODEL_CARD"

    def file(self, suffix: str) -> HubFile:
        return HubFile(PIPER_REPO, f"{self._folder}/{self}{suffix}", PIPER_REVISION)

    @property
    def _folder(self) -> str:
        return "/".join([self.language, *self])


def all_voices() -> list[str]:
    """Return the names of the hub's voices, in the order of `QUALITIES`. This may download the index."""
    return sorted(_speakers_by_voice(), key=lambda name: QUALITIES.index(VoiceName.parse(name).quality))


def speakers_of(voice: VoiceName) -> Mapping[str, int]:
    """Return the ids of a voice's speakers, if it has several. Raise `InputError` if the hub has no such voice."""
    if (speakers := _speakers_by_voice().get(str(voice))) is None:
        similar = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(str(voice), all_voices(), 1))
        listing = f"`shiftvoice voices --language {voice.language}` lists the voices."
        raise InputError(f"Piper has no voice {voice}.{similar} {listing}", "model")
    return speakers


@functools.cache
def _speakers_by_voice() -> dict[str, Mapping[str, int]]:
    return {name: entry["speaker_id_map"] for name, entry in json.loads(fetch(INDEX).read_bytes()).items()}
