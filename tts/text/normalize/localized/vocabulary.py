"""Lists the words that the CLDR lacks for each language: words that join numbers, and context words for the rules."""

from collections.abc import Mapping
from dataclasses import dataclass

from tts.text.patterns import word_map


@dataclass(frozen=True)
class Vocabulary:
    # These fields are spoken. A vertical bar separates a singular from its plural.
    comma: str
    point: str
    per: str
    score: str  # between the two sides of 2:1
    of: str  # in "a million of euros"
    money: str
    cent: str
    dollar: str
    full_hour: str
    clock: str
    date: str  # between the day, month and year
    parts: tuple[str, ...]  # halves, thirds and quarters
    million: str
    billion: str
    before_numbers: Mapping[str, str]  # abbreviations
    address_marks: Mapping[str, str]  # punctuation in a URL or a path

    # These fields are case-insensitive patterns that the rules search for.
    non_nouns: str  # words that are not nouns, in addition to those of one or two letters
    feminine: str  # nouns, by their endings and the commonest exceptions
    between: str
    time_leads: str
    date_leads: str
    labels: str  # before a number that names something
    century: str
    ordinal_ends: str

    # These follow a dot in ordinary words, so they are not taken for a top-level domain.
    word_endings: tuple[str, ...] = ()


VOCABULARIES = {
    "de": Vocabulary(
        comma="Komma",
        point="Punkt",
        per="pro",
        score="zu",
        of="",
        money="{whole} {cents}",
        cent="Cent",
        dollar="Dollar",
        full_hour="{hour} Uhr",
        clock="{hour} Uhr {minute}",
        date=" ",
        parts=("halb|Halbe", "Drittel", "Viertel"),
        million="Million|Millionen",
        billion="Milliarde|Milliarden",
        before_numbers=word_map("nr Nummer, ca circa, abs Absatz, s Seite, art Artikel, tel Telefon, kap Kapitel"),
        address_marks=word_map(
            "@ at, / Schrägstrich, _ Unterstrich, - Bindestrich, : Doppelpunkt, ? Fragezeichen, # Raute"
        ),
        non_nouns="(?-i:[a-zäöü].*)|uhr|der|die|das|er|sie|es|ich|wir|dann|danach|aber|und|doch|ein|eine|im|am|in",
        feminine=r"(?!.*(?:ende|auge|name|käse|junge|kunde|byte|gebäude|sprung)$).*(?:e|ung|heit|keit|schaft|ion|tät)|"
        r".*(?:frau|person|nacht|stadt|zahl|zeit|fahrt|tür|hand|wand|prise|tochter|mutter|schwester|liga|erin)",
        between="zwischen",
        time_leads="um|gegen",
        date_leads="am|vom|bis|den",
        labels=r"kapitel|teil|band|buch|akt|seite|nummer|nr\.|artikel|abschnitt|raum|zimmer|gleis|platz|stufe|linie",
        century="jahrhunderts?",
        ordinal_ends="te[nrsm]?",
    ),
    "fr": Vocabulary(
        comma="virgule",
        point="point",
        per="par",
        score="à",
        of="de",
        money="{whole} {cents}",
        cent="centime|centimes",
        dollar="dollar|dollars",
        full_hour="{hours}",
        clock="{hours} {minute}",
        date=" ",
        parts=("demi|demis", "tiers", "quart|quarts"),
        million="million|millions",
        billion="milliard|milliards",
        before_numbers=word_map("n° numéro, nº numéro, p page, art article, env environ, tél téléphone, chap chapitre"),
        address_marks=word_map(
            "@ arobase, / slash, _ tiret bas, - tiret, : deux-points, ? point d'interrogation, # dièse"
        ),
        non_nouns="aux|avec|dans|des|est|était|les|par|pour|que|qui|sur|une|plus|moins|mais|contre",
        feminine=r"(?:.*(?:tion|sion|[^ô]té|ée|ette|elle|ille|ine|ure|ance|ence|ise|ière|ie|ade|onne|che)(?<!musée)"
        r"(?<!lycée)(?<!dimanche)|femme|fois|page|minute|seconde|nuit|maison|place|chambre|tasse|livre(?= )|pomme|"
        r"cuillère|pièce|voix|chose|classe|table|boîte|étape|équipe|école|carte|lettre|ligne|rue|guerre|salle)s?",
        between="entre",
        time_leads="vers",
        date_leads="le|du|au",
        labels="chapitre|partie|tome|livre|acte|scène|page|numéro|article|salle|chambre|ligne|étape|titre|volume",
        century="siècles?",
        ordinal_ends="(?:er|i?ère|re|i?[èe]me|e|nde?)s?",
        word_endings=("es", "se"),  # as in "salarié.es"
    ),
    "es": Vocabulary(
        comma="coma",
        point="punto",
        per="por",
        score="a",
        of="de",
        money="{whole} con {cents}",
        cent="céntimo|céntimos",
        dollar="dólar|dólares",
        full_hour="{hour}",
        clock="{hour} y {minute}",
        date=" de ",
        parts=("medio|medios", "tercio|tercios", "cuarto|cuartos"),
        million="millón|millones",
        billion="mil millones",
        before_numbers=word_map(
            "n.º número, n.° número, nº número, n° número, núm número, pág página, art artículo, "
            "aprox aproximadamente, tel teléfono, cap capítulo"
        ),
        address_marks=word_map(
            "@ arroba, / barra, _ guion bajo, - guion, : dos puntos, ? interrogación, # almohadilla"
        ),
        non_nouns="con|contra|del|desde|entre|era|está|fue|había|hasta|las|los|más|menos|para|pero|por|que|son|una",
        feminine=r"(?!(?:día|problema|tema|mapa|idioma|sistema|programa|planeta|poema|.*ista|atleta)s?$)"
        r".*(?:as?|[cs]ión|[cs]iones|[dt]ad(?:es)?)|(?:mujer|flor|red|ley|imagen)(?:es)?|vez|veces|"
        r"(?:noche|calle|clase|parte|tarde|foto|mano|moto|llave|fuente|frase|serie|especie|nave|madre)s?",
        between="entre",
        time_leads="a las?",
        date_leads="el|del|al|día",
        labels="capítulo|parte|tomo|libro|acto|página|número|artículo|sala|habitación|línea|paso|año|título|volumen",
        century="siglos?",
        ordinal_ends=r"\.?(?:[ºª]|er[oa]?|[rdtmvn][oa])",
    ),
    "it": Vocabulary(
        comma="virgola",
        point="punto",
        per="per",
        score="a",
        of="di",
        money="{whole} e {cents}",
        cent="centesimo|centesimi",
        dollar="dollaro|dollari",
        full_hour="{hour}",
        clock="{hour} e {minute}",
        date=" ",
        parts=("mezzo|mezzi", "terzo|terzi", "quarto|quarti"),
        million="milione|milioni",
        billion="miliardo|miliardi",
        before_numbers=word_map("n numero, n° numero, nº numero, pag pagina, art articolo, tel telefono, cap capitolo"),
        address_marks=word_map(
            "@ chiocciola, / barra, _ trattino basso, - trattino, : due punti, ? punto interrogativo, # cancelletto"
        ),
        non_nouns="all|alla|che|con|dal|dei|del|della|era|fra|gli|meno|nel|nella|non|per|più|sono|sul|tra|una",
        feminine=r"(?!(?:problema|tema|sistema|programma|pianeta|poeta)$).*(?:a|à|[zs]ione)|notte|chiave|parte|classe",
        between="tra|fra",
        time_leads="alle|dalle|ore|le",
        date_leads="il|dal|al|del",
        labels="capitolo|parte|tomo|libro|atto|canto|pagina|numero|articolo|sala|stanza|binario|linea|titolo|volume",
        century="secol[oi]",
        ordinal_ends="[ºª]|-?esim[oa]",
        word_endings=("es",),  # as in "p.es."
    ),
    "pt": Vocabulary(
        comma="vírgula",
        point="ponto",
        per="por",
        score="a",
        of="de",
        money="{whole} e {cents} {cent}",
        cent="centavo|centavos",
        dollar="dólar|dólares",
        full_hour="{hours}",
        clock="{hour} e {minute}",
        date=" de ",
        parts=("meio|meios", "terço|terços", "quarto|quartos"),
        million="milhão|milhões",
        billion="bilhão|bilhões",
        before_numbers=word_map(
            "n.º número, n.° número, nº número, n° número, pág página, art artigo, aprox aproximadamente, "
            "tel telefone, cap capítulo"
        ),
        address_marks=word_map("@ arroba, / barra, _ sublinhado, - hífen, : dois pontos, ? interrogação, # cardinal"),
        non_nouns="até|com|contra|das|dos|era|está|foi|mais|mas|menos|não|nas|nos|para|pela|pelo|por|que|são|uma",
        feminine=r"(?!(?:dia|problema|tema|mapa|idioma|sistema|programa|planeta|poema|.*grama|.*ista|atleta)s?$)"
        r".*(?:as?|[çs]ão|[çs]ões|dades?|age(?:m|ns))|(?:mulher|flor|vez|colher|cor)(?:es)?|"
        r"(?:noite|classe|parte|tarde|foto|mão|moto|chave|fonte|frase|série|espécie|equipe|árvore|mãe|irmã|maçã)s?",
        between="entre",
        time_leads="às|das",
        date_leads="dia|em|até",
        labels="capítulo|parte|tomo|livro|ato|página|número|artigo|sala|quarto|linha|passo|ano|dia|título|volume",
        century="séculos?",
        ordinal_ends=r"\.?[ºª]",
    ),
    "nl": Vocabulary(
        comma="komma",
        point="punt",
        per="per",
        score="tegen",
        of="",
        money="{whole} {cents}",
        cent="cent",
        dollar="dollar",
        full_hour="{hour} uur",
        clock="{hour} uur {minute}",
        date=" ",
        parts=("half|halve", "derde", "kwart"),
        million="miljoen",
        billion="miljard",
        before_numbers=word_map("nr nummer, ca circa, blz bladzijde, art artikel, tel telefoon"),
        address_marks=word_map(
            "@ apenstaartje, / slash, _ liggend streepje, - streepje, : dubbele punt, ? vraagteken, # hekje"
        ),
        non_nouns=".*",  # Dutch numbers are not inflected.
        feminine="",
        between="tussen",
        time_leads="om|rond",
        date_leads="op|vanaf",
        labels="hoofdstuk|deel|boek|akte|pagina|nummer|artikel",
        century="eeuw",
        ordinal_ends="ste|de|e",
    ),
}
