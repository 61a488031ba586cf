"""Lists the words for symbols and for the parts of a formula, in each language that has rules."""

import unicodedata
from collections.abc import Callable, Mapping

from tts.text.normalize.rules import RuleMatch
from tts.text.patterns import word_map

GREEK = "Α-Ωα-ωϑϕϵ"  # The contents of a regex character class.

SIGNS = {
    "en": word_map(
        "+ plus, - minus, = equals, × times, ÷ divided by, / over, ± plus or minus, < is less than, > is greater than, "
        "≤ is less than or equal to, ≥ is greater than or equal to, ≠ is not equal to, ≈ approximately, "
        "^ to the power of, ² squared, ³ cubed, √ the square root of, ∛ the cube root of, ∞ infinity, % percent, "
        "° degrees, & and, @ at, § section, → to, ⇒ implies, ⇔ if and only if, ∑ the sum, ∏ the product, "
        "∫ the integral, ∈ in, ∉ not in, ⊂ is a subset of, ∪ union, ∩ intersection, ∂ partial, ∇ del, ∀ for all, "
        "∃ there exists, ∝ is proportional to, ≡ is equivalent to, ! factorial, ' prime, _ sub, "
        "| the absolute value of, from from, to to, of of, choose choose, lim the limit as, approaches approaches, "
        "sin sine, cos cosine, tan tangent, ln natural log"
    ),
    "de": word_map(
        "+ plus, - minus, = gleich, × mal, ÷ geteilt durch, / durch, ± plus minus, < kleiner als, > größer als, "
        "≤ kleiner oder gleich, ≥ größer oder gleich, ≠ ungleich, ≈ ungefähr, ^ hoch, ² Quadrat, ³ hoch drei, "
        "√ Wurzel aus, ∛ dritte Wurzel aus, ∞ unendlich, % Prozent, ° Grad, & und, § Paragraf, ⇒ daraus folgt, "
        "∑ Summe, ∏ Produkt, ∫ Integral, ∈ in, ! Fakultät, ' Strich, | Betrag von, from von, to bis, of über, "
        "choose über, lim Limes für, approaches gegen, sin Sinus, cos Kosinus, tan Tangens"
    ),
    "fr": word_map(
        "+ plus, - moins, = égale, × fois, ÷ divisé par, / sur, ± plus ou moins, < inférieur à, > supérieur à, "
        "≤ inférieur ou égal à, ≥ supérieur ou égal à, ≠ différent de, ≈ environ, ^ puissance, ² au carré, "
        "³ au cube, √ racine carrée de, ∛ racine cubique de, ∞ l'infini, % pour cent, ° degrés, & et, § paragraphe, "
        "⇒ implique, ∑ somme, ∏ produit, ∫ intégrale, ∈ dans, ! factorielle, ' prime, | valeur absolue de, from de, "
        "to à, of de, choose parmi, lim limite quand, approaches tend vers, sin sinus, cos cosinus, tan tangente"
    ),
    "es": word_map(
        "+ más, - menos, = igual a, × por, ÷ entre, / sobre, ± más o menos, < menor que, > mayor que, "
        "≤ menor o igual que, ≥ mayor o igual que, ≠ distinto de, ≈ aproximadamente, ^ elevado a, ² al cuadrado, "
        "³ al cubo, √ raíz cuadrada de, ∛ raíz cúbica de, ∞ infinito, % por ciento, ° grados, & y, § sección, "
        "⇒ implica, ∑ suma, ∏ producto, ∫ integral, ∈ en, ! factorial, ' prima, | valor absoluto de, from de, to a, "
        "of de, choose sobre, lim límite cuando, approaches tiende a, sin seno, cos coseno, tan tangente"
    ),
    "it": word_map(
        "+ più, - meno, = uguale a, × per, ÷ diviso, / su, ± più o meno, < minore di, > maggiore di, "
        "≤ minore o uguale a, ≥ maggiore o uguale a, ≠ diverso da, ≈ circa, ^ elevato a, ² al quadrato, ³ al cubo, "
        "√ radice quadrata di, ∛ radice cubica di, ∞ infinito, % per cento, ° gradi, & e, § paragrafo, ⇒ implica, "
        "∑ somma, ∏ prodotto, ∫ integrale, ∈ in, ! fattoriale, ' primo, | valore assoluto di, from da, to a, of di, "
        "choose su, lim limite per, approaches che tende a, sin seno, cos coseno, tan tangente"
    ),
    "pt": word_map(
        "+ mais, - menos, = igual a, × vezes, ÷ dividido por, / sobre, ± mais ou menos, < menor que, > maior que, "
        "≤ menor ou igual a, ≥ maior ou igual a, ≠ diferente de, ≈ aproximadamente, ^ elevado a, ² ao quadrado, "
        "³ ao cubo, √ raiz quadrada de, ∛ raiz cúbica de, ∞ infinito, % por cento, ° graus, & e, § parágrafo, "
        "⇒ implica, ∑ soma, ∏ produto, ∫ integral, ∈ em, ! fatorial, ' linha, | módulo de, from de, to a, of de, "
        "choose escolhe, lim limite quando, approaches tende a, sin seno, cos cosseno, tan tangente"
    ),
    "nl": word_map(
        "+ plus, - min, = is, × keer, ÷ gedeeld door, / gedeeld door, ± plusminus, < kleiner dan, > groter dan, "
        "≤ kleiner dan of gelijk aan, ≥ groter dan of gelijk aan, ≠ is niet, ≈ ongeveer, ^ tot de macht, "
        "² kwadraat, ³ tot de derde, √ de wortel van, ∛ de derdemachtswortel van, ∞ oneindig, % procent, ° graden, "
        "& en, § paragraaf, ⇒ dus, ∑ de som, ∏ het product, ∫ de integraal, ∈ in, ! faculteit, ' accent, "
        "| de absolute waarde van, from van, to tot, of van, choose boven, lim de limiet voor, approaches naar, "
        "sin sinus, cos cosinus, tan tangens"
    ),
}


# The names of a telephone's two symbol keys.
KEYPAD_SYMBOLS = {
    "en": word_map("* star, # hash"),
    "de": word_map("* Stern, # Raute"),
    "fr": word_map("* étoile, # dièse"),
    "es": word_map("* asterisco, # almohadilla"),
    "it": word_map("* asterisco, # cancelletto"),
    "pt": word_map("* asterisco, # cerquilha"),
    "nl": word_map("* sterretje, # hekje"),
}


def power_words(signs: Mapping[str, str], cardinal: Callable[[str], str], found: RuleMatch) -> str:
    """Read an exponent, given a match of its optional minus sign and its number."""
    if named := {"2": "²", "3": "³"}.get(found[1] + found[2]):
        return f" {signs[named]}"
    return f" {signs['^']} {signs['-'] if found[1] else ''} {cardinal(found[2])}"


def greek_name(letter: str) -> str:
    name = unicodedata.name(unicodedata.normalize("NFKC", letter), "").rpartition(" ")[2]
    return name.lower().replace("lamda", "lambda")  # Unicode spells it without the b
