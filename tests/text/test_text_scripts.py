"""Text for a model that reads more than the Latin alphabet."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts.audio.captions import Mark, render_captions
from tts.errors import InputError
from tts.text import TextOptions, read, read_stream
from tts.text.alphabet import sample_scripts
from tts.text.fit import fit

SCRIPTS = ("Latin", "Cyrillic", "Han", "Hiragana", "Katakana", "Hangul")
OPTIONS = TextOptions("", scripts=SCRIPTS)
CASES = [
    ["今天天气很好，我们去公园吧。", "你来吗？", "太好了！！"],
    ["他说：“快走！”", "我没有动。"],
    ["会议在3：30开始，共1，000人。", "请打开文件.txt。"],
    ["你好!", "我是小明,你呢?", "很好。"],
    ["「止まれ！」と彼は言った。", "コーヒー、ケーキ・パンをください。", "（本当です。）", "はい。"],
    ["第一章 故乡。", "你好 我是小明。"],
    ["네. ", "안녕하세요, 반갑습니다! ", "오늘은 3.5도입니다."],
    ["Привет, мир. ", "Это стоит 5 рублей! ", "Да?"],
    ["Dr. Li paid $2.50. ", "我用 Python 写代码。", "OK."],
]


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("parts", CASES, ids=lambda parts: parts[0])
def test_cjk_sentence_boundaries_and_offsets(parts, normalize):
    text = "".join(parts)
    sentences = list(read(text, TextOptions("", normalize, scripts=SCRIPTS)))
    expected = [part.strip() for part in parts]
    assert [text[each.words[0].start : each.words[-1].end] for each in sentences] == expected
    assert [each.spoken.replace(", ", ",").replace("”", '"').replace("“", '"') for each in sentences] == [
        part.replace(", ", ",").replace("”", '"').replace("“", '"') for part in expected
    ]


@given(
    st.lists(st.sampled_from([part for parts in CASES for part in parts]), min_size=1, max_size=6), st.integers(1, 9)
)
def test_cjk_stream_is_independent_of_chunking(parts, size):
    text = "".join(parts)
    streamed = read_stream((text[at : at + size] for at in range(0, len(text), size)), OPTIONS)
    assert [word for each in streamed for word in each.words] == [w for each in read(text, OPTIONS) for w in each.words]


def test_cjk_stream_needs_one_character_lookahead():
    text, given = "今天天气很好，我们去公园吧。你来吗？好的。", []
    sentences = read_stream((given.append(character) or character for character in text), OPTIONS)
    assert [(next(sentences).spoken, len(given)) for _ in range(2)] == [("今天天气很好，", 8), ("我们去公园吧。", 15)]


def test_cjk_markup_and_pronunciations():
    options = TextOptions("zh", pronunciations={"重庆": "虫庆"}, scripts=SCRIPTS)
    spoken = [each.spoken for each in read("**我住在重庆市。**那里\n很热。", options)]
    assert spoken == ["我住在虫庆市。", "那里很热。"]


def test_long_cjk_sentence_splits_at_commas():
    (sentence,) = read("这是一个很长的句子，" * 7 + "结束。", OPTIONS)
    parts = [part.spoken for part in fit(sentence, len, 25)]
    assert "".join(parts) == sentence.spoken and all(len(part) <= 25 and part[-1] in "，。" for part in parts)


def test_long_cjk_clause_keeps_captions_and_offsets():
    text = "好。" + "あいうえおかきくけこ" * 6 + "。"
    parts = [part.words[0] for part in fit(list(read(text, OPTIONS))[1], len, 25)]
    assert len(parts) == 3 and all(part.written == part.spoken == text[part.start : part.end] for part in parts)


@pytest.mark.parametrize("normalize", [True, False])
def test_cjk_indent_starts_a_paragraph(normalize):
    text, options = (
        "第一章\u3000故乡\n\u3000\u3000我回去\n了。\r\n\u3000再见。",
        TextOptions("zh", normalize, scripts=SCRIPTS),
    )
    sentences = [(each.written, each.ending) for each in read(text, options)]
    assert sentences == [("第一章 故乡", "paragraph"), ("我回去了。", "paragraph"), ("再见。", "sentence")]


def test_readable_scripts_depend_on_the_model():
    with pytest.raises(InputError, match=r"Chinese script.*only the Latin alphabet"):
        read("今天天气很好。")
    with pytest.raises(InputError, match=r"Arabic script.*Latin, Cyrillic, Han"):
        read("مرحبا بالعالم اليوم", OPTIONS)
    mixed = "今天天气很好，สวัสดี。"
    assert "Thai" in sample_scripts(mixed, SCRIPTS).notice and sample_scripts("今天 да", SCRIPTS).notice is None
    assert [each.spoken for each in read(mixed, OPTIONS)] == ["今天天气很好，"]


def test_cjk_captions_wrap_without_spaces():
    """No line starts with punctuation."""
    parts = ["今天天气很好，我们一起去「中央公园」散步吧，", "顺便买一些 coffee 回来。"]
    marks = [Mark(part, 2.0 * i, 2.0 * i + 2, 0, 1, 0) for i, part in enumerate(parts)]
    _, _, *lines = "".join(render_captions(marks, "srt")).strip().splitlines()
    assert len(lines) == 2 and "".join(lines) == "".join(parts)
    assert all(len(line) <= 24 and line[0] not in "，。」" and line[-1] != "「" for line in lines)


def test_long_cjk_caption_splits_at_commas():
    text = "时候既然是深冬；渐近故乡时，天气又阴晦了，冷风吹进船舱中，从篷隙向外一望，"
    text += "苍黄的天底下，我用Python和 C 写「第一章 故乡」，没有一些活气。"
    cues = [cue.strip().splitlines()[2:] for cue in render_captions([Mark(text, 0, 15, 0, len(text), 0)], "srt")]
    assert len(cues) > 2 and all(len(lines) <= 2 and lines[-1][-1] in "，。" for lines in cues)
    assert "".join(line for lines in cues for line in lines) == text
