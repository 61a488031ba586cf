"""SubRip and WebVTT files."""

import pytest

from tts.documents import read_document

SUBRIP = """1
00:00:01,000 --> 00:00:02,000 X1:40 X2:600
{\\an8}<i>The boats came in</i>

2
00:00:09,000 --> 00:00:10,000
<font color="red">in the year</font>
1912

3
00:00:10,000 --> 00:00:11,000
and were...

4
00:00:11,000 --> 00:00:12,000
...never used.
- Why not?
"""
WEBVTT = """WEBVTT - Harbour
Kind: captions

STYLE
::cue { color: red }

NOTE checked
by Ann

opening
00:01.000 --> 00:02.000 line:0 align:start
<v\xa0Ann>Salt &amp; <c.loud>ice</c>.

00:08.000 --> 00:09.000
NOTE the price.
"""
ROLLING = """WEBVTT

00:01.000 --> 00:02.000
the<00:01.500><c> tide</c>

00:02.000 --> 00:03.000
the tide
is<00:02.500><c> out</c>
"""


@pytest.mark.parametrize(
    ("name", "source", "text"),
    [
        ("a.srt", SUBRIP, "The boats came in in the year 1912 and were never used.\n\nWhy not?"),
        ("a.vtt", WEBVTT, "Salt & ice.\n\nNOTE the price."),
        ("a.vtt", ROLLING, "the tide is out"),
        ("a.srt", "1\n00:01,000 --> 00:02,000\n- Hi\n- Try C:\\new\\home\n", "Hi\n\nTry C:\\new\\home"),
    ],
    ids=["subrip", "webvtt", "rolling", "speakers"],
)
def test_subtitles_give_only_their_words(tmp_path, name, source, text):
    (tmp_path / name).write_text(source, newline="\r\n")
    assert read_document(tmp_path / name) == text
