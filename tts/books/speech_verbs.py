"""Patterns for the verbs that say who speaks a quotation."""

from tts.text.normalize.rules import any_of

_ENGLISH = """
    said says asked asks cried cries replied replies answered answers added adds continued continues went_on exclaimed
    shouted shouts whispered whispers muttered mutters murmured remarked observed rejoined retorted repeated demanded
    inquired enquired queried declared interrupted interposed put_in broke_in cut_in chimed_in called called_out
    screamed shrieked yelled roared bellowed growled snapped snarled hissed stammered grumbled protested objected
    insisted persisted pursued resumed urged pleaded begged suggested explained admitted confessed announced concluded
    echoed responded commented ventured ejaculated mumbled drawled quoth warned corrected prompted commanded wailed
"""
# In "sighed Mary" these are speech tags, but "Mary sighed" may be her reaction to someone else's words.
_ENGLISH_ACTIONS = """
    began returned gasped panted faltered sighed groaned moaned sobbed laughed chuckled agreed assented thought thinks
    wondered mused reflected decided breathed offered ordered
"""
_FRENCH = """
    dit dis disait fit reprit répondit répondis demanda demandai ajouta continua répliqua murmura cria écria exclama
    répéta poursuivit interrompit pensa songea soupira balbutia observa déclara expliqua lança souffla hurla chuchota
    insista conclut répond demande ajoute reprend
"""


def _pattern(verbs: str) -> str:
    return any_of(verbs.split()).replace("_", r"\s+")


ENGLISH_VERB, ENGLISH_VERB_OF_SPEAKING = _pattern(_ENGLISH + _ENGLISH_ACTIONS), _pattern(_ENGLISH)
FRENCH_VERB = _pattern(_FRENCH)
