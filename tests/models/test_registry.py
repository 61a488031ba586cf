"""Families say what they can do, and the code outside them names none."""

import pytest

from tts.errors import InputError, ModelError
from tts.models.base import Capabilities
from tts.models.mini.model import MiniModel
from tts.models.registry import FAMILIES, OFFERED, open_model
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import manifests


def test_folder_selects_its_family(tmp_path, tiny_folder, monkeypatch):
    class Other(MiniModel):
        folder_description = "an x.json"

        @classmethod
        def in_folder(cls, folder):
            return cls() if (folder / "x.json").exists() else None

    monkeypatch.setitem(FAMILIES, "other", Other)
    with pytest.raises(ModelError, match=r"holds no model.*Pocket's config\.yaml.*or an x\.json"):
        open_model(str(tmp_path))
    (tmp_path / "x.json").touch()
    assert isinstance(open_model(str(tmp_path)), Other)
    assert open_model(str(tiny_folder)).family == "pocket"


def test_offered_names_round_trip():
    assert {"mini", "pocket", "pocket:french"} <= set(OFFERED)
    assert [open_model(name).name for name in OFFERED] == list(OFFERED)


@pytest.mark.parametrize("family", ["mini", "pocket"])
def test_presets_match_manifests(family):
    described = {name for name, voice in manifests().items() if voice.model == family}
    assert set(open_model(family).preset_names()) == described


def test_optional_capabilities_have_defaults(tmp_path):
    class ClonesOnly(MiniModel):
        capabilities = Capabilities(("en",), supports_cloning=True)

    assert not open_model("mini").capabilities.supports_cloning
    (tmp_path / "mine.safetensors").touch()
    with pytest.raises(InputError, match="exported for another model"):
        VoiceLibrary(Catalogue(ClonesOnly(), tmp_path), lambda: None, "exact").encoded("mine")
