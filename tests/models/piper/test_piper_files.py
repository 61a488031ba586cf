import json
import shutil
import sys
import unicodedata

import onnx
import pytest
from support.piper import write_config

import tts
from tts.cli import main
from tts.models.piper.hub_index import all_voices
from tts.models.piper.model import PiperModel
from tts.models.registry import open_model
from tts.text.languages import is_language


@pytest.fixture
def file(polish_voice, tmp_path):
    shutil.copy(f"{polish_voice}.json", tmp_path / "mine.onnx.json")
    return shutil.copy(polish_voice, tmp_path / "mine.onnx")


def test_default_voices_exist_and_names_are_checked():
    assert set(PiperModel.default_configs.values()) <= set(all_voices())
    assert all(map(is_language, PiperModel.default_configs))
    assert len(open_model("piper:en_US-libritts-high").preset_names()) == 904
    assert open_model("piper:pt_PT-tugão-medium").preset_names() == ["tugão"]
    with pytest.raises(tts.InputError, match="Did you mean pl_PL-gosia-medium"):
        tts.load("piper:pl_PL-gosha-medium")
    with pytest.raises(tts.InputError, match="not the name of a Piper voice"):
        tts.load("piper:../gosia")


def edit_graph(change):
    def edit(file):
        change((model := onnx.load(file)).graph)
        onnx.save(model, file)

    return edit


def to_half_precision(graph):
    tensor = next(each for each in graph.initializer if each.name == "dec.conv_pre.weight")
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("f2"), tensor.name))


def rename_decoder(graph):
    for node in graph.node:
        node.input[:] = [name.replace("dec.", "other.") for name in node.input]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:100_000]), "mine.onnx is damaged"),
        (lambda file: file.write_bytes(b""), "does not have the inputs of a Piper voice"),
        (edit_graph(to_half_precision), "cannot be streamed, because its weights are quantized"),
        (edit_graph(rename_decoder), "cannot be streamed, because it has no weights for dec.conv_pre"),
        (lambda file: file.with_suffix(".onnx.json").unlink(), "Put mine.onnx.json in the same folder"),
        (lambda file: file.with_suffix(".onnx.json").write_text("{"), "mine.onnx.json is damaged"),
        (lambda file: write_config(file, audio={}), "audio.sample_rate: Field required"),
        (lambda file: write_config(file, speakers="abcd"), "fewer speakers"),
        (lambda file: write_config(file, espeak=""), "names no language"),
        (lambda file: write_config(file, espeak="qq", language={"code": "pl"}), "eSpeak has no voice 'qq'"),
        (lambda file: write_config(file, phoneme_type="pinyin"), "does not support its phoneme type, 'pinyin'"),
        (lambda file: write_config(file, phoneme_type="japanese"), r"pip install 'piper-tts\[ja\]'"),
    ],
)
def test_unusable_file_gets_a_clear_error(file, damage, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopenjtalk", None)
    damage(file)
    with pytest.raises(tts.ModelError, match=message):
        tts.load(file)
    assert file.exists()


def test_configuration_may_have_a_byte_order_mark(file):
    config = file.with_suffix(".onnx.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"default_speaker_id": 1}), "utf-16")
    assert open_model(str(file)).default_voice == "ola"


def test_voice_without_espeak_spells_numbers_and_reports_other_letters(file, capsys):
    symbols = {symbol: [number] for number, symbol in enumerate("_^$ .'абвгдеєжзиіклмнопрстуфхцчшщьюя\u0306")}
    write_config(file, "uk", phoneme_type="text", phoneme_id_map=symbols)
    main(["say", "Маю 1 000 000 і 3,5% Tom.", "--model", str(file), "--dry-run", "--phonemes"])
    printed = capsys.readouterr()
    assert " ".join(unicodedata.normalize("NFC", printed.out).split()) == "маю один мільйон і три кома п'ять ."
    assert "left out: % t o m" in printed.err


def test_voice_may_be_a_link_into_the_hubs_cache(file, tmp_path):
    file.rename(tmp_path / "blob")
    file.symlink_to(tmp_path / "blob")
    assert open_model(str(file)).default_language == "pl"


def test_say_does_not_overwrite_the_voice(file, capsys):
    with pytest.raises(SystemExit):
        main(["say", "Tak.", "--model", str(file), "-o", str(file), "--format", "wav"])
    assert "would replace" in capsys.readouterr().err
