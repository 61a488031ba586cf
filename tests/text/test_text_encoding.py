"""Bytes from a file or a pipe become the same text."""

import pytest

from tts.errors import InputError
from tts.text.encoding import decode_stream, decode_text
from tts.text.pronunciations import load_pronunciations

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text",
    [
        "“Café” – €5\r\nnaïve",
        "Coffee is €3 and tea is £2.",
        "\x1b[32mAll green\x1b[0m today.",
        "plain " * 50_000 + "café",
        "Hi.",
        "café",
        "Sí",
        "It’s 5°C.",
    ],
    ids=range(8),
)
def test_encodings_give_the_same_text(encoding, text):
    data = text.encode(encoding)
    if len(data) < 10 and encoding in ("utf-16-le", "utf-16-be"):  # With no byte-order mark, this is too short to tell.
        with pytest.raises(InputError, match="--encoding"):
            decode_text(data)
        assert decode_text(data, encoding) == "".join(decode_stream([data], encoding)) == text
        return
    assert decode_text(data) == text.replace("\r\n", "\n")
    assert "".join(decode_stream(data[at : at + 4096] for at in range(0, len(data), 4096))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_pipe_may_split_a_character(encoding, size):
    data = (text := "It’s a café – €5 é").encode(encoding)
    assert "".join(decode_stream(data[at : at + size] for at in range(0, len(data), size))) == text


def test_pipe_is_decoded_incrementally():
    blocks = iter([b"One. ", "Café. ".encode(), b"Three. ", b"Four."])
    texts = decode_stream(blocks)
    assert [next(texts) for _ in range(3)] == ["One. ", "Café. ", "Three. "]
    assert list(blocks) == [b"Four."]


def test_non_ascii_pipe_is_decoded_incrementally():
    blocks = iter(["你好。".encode() + "再".encode()[:2], "再见。".encode()[2:], b"!"])
    texts = decode_stream(blocks)
    assert [next(texts) for _ in range(2)] == ["你好。", "再见。"] and list(blocks) == [b"!"]


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_utf_32_is_detected_without_bom(encoding):
    assert decode_text("It’s a café, and it opens at nine.".encode(encoding)) == "It’s a café, and it opens at nine."


@pytest.mark.parametrize("data", [bytes(range(256)) * 4, b"%PDF-1.7\n", b"{\\rtf1 Hi}"], ids=range(3))
def test_binary_data_is_refused_from_a_pipe(data):
    with pytest.raises(InputError, match="not plain text"):
        list(decode_stream([data]))


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("Зимой дорога к мельнице была закрыта, и почту возили на санях через озеро.", "cp1251 koi8-r cp866"),
        ("Zimą droga do młyna była zamknięta, więc pocztę wożono saniami przez zamarznięte jezioro.", "cp1250"),
        ("V zimě byla cesta k mlýnu uzavřená, a tak se pošta vozila na saních přes zamrzlé jezero.", "cp1250"),
        ("冬の間、水車小屋への道は閉ざされ、郵便はそりで湖を渡りました。", "shift_jis euc-jp"),
        ("冬天通往磨坊的路被封住了，邮件只能用雪橇从湖上运过去。", "gbk"),
        ("冬天通往磨坊的路被封住了，郵件只能用雪橇從湖上運過去。", "big5"),
        ("겨울에는 방앗간으로 가는 길이 막혀서 우편물을 썰매로 날랐다.", "cp949"),
        ("L’hiver, la route du moulin était fermée, et le courrier passait déjà par l’étang gelé.", "cp1252 mac-roman"),
    ],
    ids=range(8),
)
def test_legacy_encodings_are_detected(text, encodings):
    for encoding in encodings.split():
        assert decode_text(text.encode(encoding)) == "".join(decode_stream([text.encode(encoding)])) == text


@pytest.mark.parametrize(
    "text",
    [
        "The price is £5, £6, £7, £8, £9 and £10 today.",
        "Où êtes-vous? Déjà là, très près, à côté.",
        "¿Qué pasó, señor? ¡Mañana será otro día!",
        "Perché è così? Più città, però là.",
        ("The road ran on beside the river, and nobody spoke for a long while. " * 200 + "A mediæval fiancé. ") * 9,
    ],
    ids=range(5),
)
def test_windows_1252_wins_a_near_tie(text):
    assert decode_text(text.encode("cp1252")) == text


def test_windows_1252_pronunciation_list(tmp_path):
    names = ["Nuñez", "Renée", "Brontë", "Søren", "Müller", "Ångström", "crème", "São", "Besançon"]
    for count in range(1, len(names) + 1):
        (tmp_path / "names.txt").write_bytes("".join(f"{name} = x\n" for name in names[:count]).encode("cp1252"))
        assert list(load_pronunciations(tmp_path / "names.txt")) == names[:count]


def test_a_named_encoding_is_used_and_checked():
    assert decode_text("Łódź".encode("iso8859-2"), "latin2") == "Łódź"
    for encoding, message in (
        ("utf-8", "not valid utf-8"),
        ("klingon", "Unknown encoding"),
        ("hex", "Unknown encoding"),
    ):
        with pytest.raises(InputError, match=message):
            decode_text(b"caf\xe9", encoding)
