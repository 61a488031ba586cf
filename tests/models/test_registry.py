"""Families say what they can do, and the code outside them names none."""

import pytest

from tts.errors import InputError, ModelError
from tts.models.mini.model import MiniModel
from tts.models.registry import FAMILIES, OFFERED, open_model
from tts.models.segments import Cloning, Family, ReadsExports
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import manifests


def test_a_folder_goes_to_the_family_that_knows_it(tmp_path, tiny_folder, monkeypatch):
    other = MiniModel()
    family = Family(MiniModel.named, (), lambda folder: other if (folder / "x.json").exists() else None, "an x.json")
    monkeypatch.setitem(FAMILIES, "other", family)
    with pytest.raises(ModelError, match=r"holds no model.*Pocket's config\.yaml.*or an x\.json"):
        open_model(str(tmp_path))
    (tmp_path / "x.json").touch()
    assert open_model(str(tmp_path)) is other
    assert open_model(str(tiny_folder)).family == "pocket"


def test_each_offered_name_opens_as_itself():
    assert {"mini", "pocket", "pocket:french"} <= set(OFFERED)
    assert [open_model(name).name for name in OFFERED] == list(OFFERED)


@pytest.mark.parametrize("family", ["mini", "pocket"])
def test_a_familys_presets_are_those_with_a_manifest(family):
    described = {name for name, voice in manifests().items() if voice.model == family}
    assert set(open_model(family).preset_names()) == described


def test_abilities_are_optional(tmp_path):
    class ClonesOnly(MiniModel):
        encode_clip = cloning_error = fingerprint = lambda *_: None

    assert not isinstance(open_model("mini"), Cloning | ReadsExports)
    (tmp_path / "mine.safetensors").touch()
    with pytest.raises(InputError, match="exported for another model"):
        VoiceLibrary(Catalogue(ClonesOnly(), tmp_path), lambda: None, "exact").encoded("mine")
