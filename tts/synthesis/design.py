"""Designs a voice from a description.

A design model gives each segment a new speaker. So it reads one sentence, and that clip is kept like a clone's.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from tts.audio.clips import MAX_SECONDS, MIN_SECONDS, Clip
from tts.errors import DesignError, InputError
from tts.models.base import ANYONE, Model
from tts.synthesis.request import Request
from tts.synthesis.results import Audio, Chunk
from tts.text.patterns import compiled, word_map
from tts.voices.manifests import Voice

# One sentence each, so that it is one segment.
SENTENCES = {
    "en": "This is how I sound when I read a story aloud, from the first page to the very last one.",
    "de": "So klinge ich, wenn ich eine Geschichte vorlese, von der ersten Seite bis zur letzten.",
    "es": "Así sueno cuando leo una historia en voz alta, desde la primera página hasta la última.",
    "fr": "Voici ma voix quand je lis une histoire tout haut, de la première page à la dernière.",
    "it": "Questa è la mia voce quando leggo una storia, dalla prima pagina fino all'ultima.",
    "pt": "É assim que eu soo quando leio uma história, da primeira página até a última.",
    "ru": "Так звучит мой голос, когда я читаю рассказ вслух, от первой страницы до последней.",
    "zh": "这就是我朗读故事时的声音，从第一页一直读到最后一页。",
    "ja": "これが、物語を最初のページから最後のページまで朗読するときの私の声です。",
    "ko": "이것이 제가 이야기를 첫 장부터 마지막 장까지 소리 내어 읽을 때의 목소리입니다.",
    "ar": "هذا هو صوتي عندما أقرأ قصة بصوت عال، من الصفحة الأولى حتى الصفحة الأخيرة.",
    "da": "Sådan lyder jeg, når jeg læser en historie højt, fra den første side til den sidste.",
    "el": "Έτσι ακούγομαι όταν διαβάζω δυνατά μια ιστορία, από την πρώτη σελίδα ως την τελευταία.",
    "fi": "Tältä kuulostan, kun luen tarinaa ääneen ensimmäiseltä sivulta viimeiselle.",
    "he": "כך נשמע הקול שלי בזמן הקראת סיפור, מהעמוד הראשון ועד העמוד האחרון.",
    "hi": "पहले पन्ने से आखिरी पन्ने तक कहानी पढ़ते समय मेरी आवाज़ ऐसी सुनाई देती है।",
    "id": "Beginilah suara saya saat membacakan cerita, dari halaman pertama sampai halaman terakhir.",
    "km": "នេះជាសំឡេងរបស់ខ្ញុំ នៅពេលខ្ញុំអានរឿង ពីទំព័រដំបូងដល់ទំព័រចុងក្រោយ។",
    "lo": "ນີ້ແມ່ນສຽງຂອງຂ້ອຍ ເວລາອ່ານນິທານ ຕັ້ງແຕ່ໜ້າທຳອິດຈົນເຖິງໜ້າສຸດທ້າຍ",
    "ms": "Beginilah suara saya apabila membaca cerita, dari halaman pertama hingga halaman terakhir.",
    "my": "ဒါက ပုံပြင်တစ်ပုဒ်ကို ပထမစာမျက်နှာကနေ နောက်ဆုံးစာမျက်နှာအထိ ဖတ်တဲ့အသံပါ။",
    "nl": "Zo klink ik als ik een verhaal voorlees, van de eerste bladzijde tot de laatste.",
    "no": "Slik høres jeg ut når jeg leser en historie høyt, fra den første siden til den siste.",
    "pl": "Tak brzmi mój głos, gdy czytam na głos opowieść, od pierwszej strony do ostatniej.",
    "sv": "Så här låter jag när jag läser en berättelse högt, från den första sidan till den sista.",
    "sw": "Hii ndiyo sauti yangu ninaposoma hadithi, kuanzia ukurasa wa kwanza hadi wa mwisho.",
    "th": "นี่คือเสียงของฉันเวลาอ่านนิทาน ตั้งแต่หน้าแรกจนถึงหน้าสุดท้าย",
    "tl": "Ganito ang boses ko kapag nagbabasa ako ng kuwento, mula sa unang pahina hanggang sa huli.",
    "tr": "Bir hikâyeyi ilk sayfasından son sayfasına kadar okurken sesim böyle çıkar.",
    "vi": "Đây là giọng của tôi khi đọc một câu chuyện, từ trang đầu tiên đến trang cuối cùng.",
}
LANGUAGE_OF_SCRIPT = word_map(
    "Hiragana ja, Hangul ko, Han zh, Cyrillic ru, Arabic ar, Devanagari hi, Greek el, Hebrew he, Khmer km, Lao lo, "
    "Myanmar my, Thai th"
)
PRESET_SEEDS = (0, 1, 2)  # A preset takes the first with which the model reads its sentence properly.


@dataclass(frozen=True)
class DesignedVoice(Voice):
    sample: Audio = field(kw_only=True, repr=False, compare=False)  # The clip that defines the speaker, with its seed.


def check_description(description: object) -> str:
    if not isinstance(description, str) or not description.strip():
        raise InputError('Describe the voice in words, such as "a calm, low voice".')
    return description


def design_request(designer: Model, description: object, language: str | None, seed: int | None) -> Request:
    """Return the request for the sample sentence. Without a language, the description's script chooses one."""
    description = check_description(description)
    asked = Request("", instructions=description, language=language)
    written = (code for name, code in LANGUAGE_OF_SCRIPT.items() if compiled(rf"\p{{{name}}}").search(description))
    languages = sorted(designer.capabilities.languages)
    if (code := asked.language or next((each for each in written if each in languages), "en")) not in languages:
        raise InputError(f"This model cannot design a voice in {code!r:.40}. Choose one of: {', '.join(languages)}.")
    return Request(SENTENCES[code], ANYONE, seed, instructions=description, language=code)


def design_preset(designer: Model, description: str, speak: Callable[[Request], Iterable[Chunk]]) -> Clip:
    """Return the clip that defines one of the model's `designed_presets`."""
    for seed in PRESET_SEEDS:
        chunks = list(speak(request := design_request(designer, description, "en", seed)))
        with suppress(DesignError):
            return clip_of(designer, request, chunks)
    raise DesignError(f"The model could not design its default voice. Use the voice `{ANYONE}`, or clone one.")


def clip_of(designer: Model, request: Request, chunks: Iterable[Chunk]) -> Clip:
    """Join the speech for `request` into a clip. Raise `DesignError` if it is truncated, or too short or long."""
    chunks = list(chunks)
    seconds = sum(len(chunk.samples) / chunk.sample_rate for chunk in chunks)
    is_capped = any(each.kind == "capped" for chunk in chunks for each in chunk.notices)
    if is_capped or not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise DesignError(f"The model did not read its sentence properly with seed {request.seed}. Try another.")
    samples = np.concatenate([chunk.samples for chunk in chunks])
    return Clip(
        samples, chunks[0].sample_rate, transcript=str(request.text), commercial=designer.commercial is not False
    )
