"""Finding quotations and their speakers, and tagging them with voices."""

import re
from pathlib import Path

import pytest

from tts.books.casting import Casting, check_closed_tags, parse_cast
from tts.documents import Chapter, Document
from tts.errors import InputError
from tts.models.registry import open_model
from tts.text import read, read_stream
from tts.voices.catalogue import BuiltInCatalogue

CATALOGUE = BuiltInCatalogue(open_model("mini"), Path())


def tagged(text, language="en", names=()):
    casting = Casting("john", dict.fromkeys(names, "ljspeech"))
    return casting.apply(Document((Chapter("One", text),)), CATALOGUE, language).document.text


def check(marked, language="en", names=()):
    """In `marked`, ⟦…⟧ is the dialogue voice and ⟪…⟫ is the cast's."""
    expected = marked.replace("⟦", "[voice john]").replace("⟪", "[voice ljspeech]")
    expected = re.sub("[⟧⟫]", "[/voice]", expected)
    assert tagged(re.sub("[⟦⟧⟪⟫]", "", marked), language, names) == expected
    assert tagged(expected, language, names) == expected


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "⟦“Come,”⟧ he said, ⟦“and say ‘no’ to her.”⟧ She went."),
        ("en", '⟦"Wait--"⟧ he said. It was 5" long. ⟦"Why?"⟧'),
        ("en", "⟦‘It’s the boys’ hats,’⟧ he said, takin’ them. ⟦‘Go!’⟧ The girls’ aunt went."),
        ("en", "⟦'Give 'em to me, I'm goin' now.'⟧ He left in '45."),
        ("en", "⟦“One.⟧\n\n⟦“Two.”⟧\n\nHe left."),
        ("en", "⟦“One.⟧\n\n⟦Two.”⟧ He left."),
        ("en", "⟦“The mark is missing.⟧\n\nHe left.\n\nShe said, ⟦“No.”⟧"),
        ("en", "They met at the “Crystal Palace,” and he said ⟦“no”⟧ twice."),
        ("en", '# “A Title”\n\nSee <a href="x">it</a>, `"code"` and [this](x "Title"). _⟦“Yes.”⟧_'),
        ("en", "— ⟦Come up,⟧ — he said.\n\nHe went — slowly."),
        ("de", "⟦„Komm“,⟧ sagte er, ⟦„es ist spät.“⟧ ⟦»Nein!«⟧ Sie ging."),
        ("fr", "⟦« Viens,⟧ dit-il, ⟦il est tard. »⟧\n\n— ⟦Non !⟧ répondit Jean. ⟦Jamais.⟧"),
        ("es", "—⟦Ven⟧ —dijo él—. ⟦Es tarde.⟧\n\n⟦«Uno.⟧\n\n⟦»Dos».⟧"),
        ("pt", "— ⟦Vem⟧ — disse ele."),
        ("es", "--⟦Sí, señor⟧--repuso ella--. ⟦Ya voy.⟧"),
        ("it", "⟦«Vieni»,⟧ disse."),
        ("nl", "⟦‘Kom,’⟧ zei hij ’s avonds."),
        ("ru", "— ⟦Иди,⟧ — сказал он. — ⟦Жизнь — это дар.⟧"),
        ("sv", "⟦”Kom”,⟧ sa han."),
        ("zh", "他说：⟦“来吧。”⟧这就是所谓“自由”。"),
        ("ja", "⟦「『本』を読む」⟧と言った。"),
    ],
)
def test_quotation_styles(language, marked):
    check(marked, language)


@pytest.mark.parametrize(
    "marked",
    [
        "⟪“No,”⟫ said Sonia. ⟪“Never.”⟫",
        "⟪“No?”⟫ Sonia asked timidly.",
        "He sat. Sonia said softly: ⟪“No.”⟫",
        "⟪“No,”⟫ she began. ⟪“Never,”⟫ cried poor Sonia Marmeladov.",
        "⟪“No,”⟫ said Sonia. ⟪“One.⟫\n\n⟪“Two.”⟫\n\n⟦“Three.”⟧",
        "⟦“No,”⟧ said Sonia’s father.",
        "⟦“No,”⟧ he said to Sonia.",
        "⟦“No.”⟧ Sonia said nothing.",
        "⟦“No!”⟧ Sonia turned away.",
        "Sonia looked up. ⟦“No,”⟧ she said.",
        "⟪“No,”⟫ said Sonia, and Ivan added: ⟦“Never.”⟧",
        "⟪“No,”⟫ said Sonia. Ivan rose. ⟦“Never.”⟧",
        "⟪“Come,”⟫ said Sonia. He shook his head. ⟦“No.”⟧",
        "⟪“Coming?”⟫ asked Sonia. ⟦“No,”⟧ he replied.",
        "⟪“Come,”⟫ said Sonia, but Ivan shook his head: ⟦“No.”⟧",
        "⟦“Coming?”⟧ Sonia answered, ⟪“No.”⟫",
        "⟦“Get out!”⟧ Sonia sighed and left.",
        "Ivan said, ⟦“No?”⟧ Sonia said, ⟪“Never.”⟫",
    ],
)
def test_only_what_the_text_attributes_is_cast(marked):
    check(marked, names=["Sonia"])


def test_names_with_titles_and_descriptions():
    check("⟪“A,”⟫ said Mr. Bell.\n\n⟦“B,”⟧ said Miss Bell.\n\n⟪“C,”⟫ said Bell.", names=["Bell"])
    check(
        "⟪“A,”⟫ said Miss Marple.\n\n⟪“B,”⟫ said the old\nwoman.\n\n⟪“C,”⟫ I said.",
        names=["Marple", "the old woman", "I"],
    )


@pytest.mark.parametrize(
    ("language", "name", "marked"),
    [
        ("de", "Hans", "⟪„Ja“,⟫ sagte Hans.\n\n⟦„Nein“,⟧ sagte sie zu Hans."),
        ("fr", "Jean", "— ⟪Oui,⟫ dit Jean, ⟪demain.⟫"),
        ("fr", "Homais", "— ⟪Viens,⟫\ndit M. Homais, ⟪il est tard.⟫"),
        ("ru", "Иван", "— ⟪Привет,⟫ — сказал Иван. — ⟪Как дела?⟫"),
        ("es", "Juan", "—⟪Sí⟫ —le dijo Juan.\n\n—⟦No⟧ —dijo a Juan."),
        ("zh", "宝玉", "宝玉笑道：⟪“好。”⟫\n\n她对宝玉说：⟦“不。”⟧"),
    ],
)
def test_attribution_in_other_languages(language, name, marked):
    check(marked, language, [name])


def test_the_texts_own_tags_are_respected():
    own = "[voice ljspeech]He said “No, never, not at all!” twice.[/voice]"
    assert tagged(own) == own
    assert tagged("[voice ljspeech]He left. “No!”") == "[voice ljspeech]He left. [voice john]“No!”[voice ljspeech]"


def test_closed_tag_must_name_a_voice():
    check_closed_tags(tagged("“No [voice breaking] please,” he said. [voice fading]"), CATALOGUE)
    with pytest.raises(InputError, match="Unknown voice 'jon'"):
        check_closed_tags("[voice jon]“No.”[/voice]", CATALOGUE)


def test_end_tag_returns_to_the_narrator_and_keeps_the_paragraphs_pause():
    text = "[voice john]“No,”[/voice] he said. [voice john]“Go.”[/voice]\n\nShe went."
    parts = [('"No,"', "john"), ("he said.", None), ('"Go."', "john"), ("She went.", None)]
    assert [(each.spoken, each.voice) for each in read_stream(text)] == parts
    assert [(each.spoken, each.voice) for each in read(text)] == parts
    assert [each.ending for each in read(text)][2] == "paragraph"


def test_bad_casts():
    assert parse_cast(["A, Mr. B=x, C = y", "D=x"]) == {"A": "x", "Mr. B": "x", "C": "y", "D": "x"}
    book = Document((Chapter("One", "“No,” said Sonia to Ivan."),))
    for entries, cause in [
        (["Sonia"], "CHARACTER=VOICE"),
        (["Sonia Marmeladov=john, " * 20 + "Ivan"], "CHARACTER=VOICE"),
        (["Sonia=john", "Sonia=ljspeech"], "two voices"),
        (["Sonya=john"], "no character 'Sonya'. Did you mean Sonia"),
        (["Sonia=jon"], "Unknown voice 'jon'.*john"),
    ]:
        with pytest.raises(InputError, match=cause):
            Casting(None, parse_cast(entries)).apply(book, CATALOGUE, None)
    result = Casting(None, {"Ivan": "john"}).apply(book, CATALOGUE, None)
    assert result.document == book and result.notices == ["The text attributes no quotation to 'Ivan'."]
