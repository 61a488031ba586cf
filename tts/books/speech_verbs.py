"""Patterns for the verbs that say who speaks a quotation."""

from tts.text.normalize.rules import any_of

_ENGLISH = """
    said says asked asks cried cries replied replies answered answers added adds began continued continues went_on
    exclaimed shouted shouts whispered whispers muttered mutters murmured remarked observed returned rejoined retorted
    repeated demanded inquired enquired queried declared interrupted interposed put_in broke_in cut_in chimed_in
    called called_out screamed shrieked yelled roared bellowed growled snapped snarled hissed gasped panted stammered
    faltered sighed groaned moaned sobbed laughed chuckled grumbled protested objected insisted persisted pursued
    resumed urged pleaded begged suggested explained agreed assented admitted confessed announced concluded echoed
    responded commented ventured thought thinks wondered mused reflected decided ejaculated mumbled drawled breathed
    quoth offered warned corrected prompted ordered commanded wailed
"""
_FRENCH = """
    dit dis disait fit reprit répondit répondis demanda demandai ajouta continua répliqua murmura cria écria exclama
    répéta poursuivit interrompit pensa songea soupira balbutia observa déclara expliqua lança souffla hurla chuchota
    insista conclut répond demande ajoute reprend
"""


def _pattern(verbs: str) -> str:
    return any_of(verbs.split()).replace("_", r"\s+")


ENGLISH_VERB, FRENCH_VERB = _pattern(_ENGLISH), _pattern(_FRENCH)
