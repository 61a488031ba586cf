"""Converts text to IPA, for models that read eSpeak NG's phonemes. `espeak` handles any language, and the rest English.

eSpeak's British English rules convert each segment. These kinds of word are then corrected, and no others:

- Homographs ("she read"): a classifier chooses the reading, for the words in `homographs.tsv`.
- Names (Joaquin): gruut's lexicon is used where its consonants differ from eSpeak's. It is American, has errors of its
  own (Sancho), and does not correct a name that eSpeak only stresses wrongly or gives a wrong vowel.
- Accented names (Dvořák): they are read as English words where eSpeak would spell them.
- The letter "A" ("Plan A is fine"): rules about the neighbouring words tell it from the article.
- Interjections ("Shh"): a table. Most get a short vowel, because the voices cannot sustain a consonant.
- Stammers ("N-no"): each fragment is the word's first sound. Compounds such as "D-day" keep the letter's name.
- Ellipses: a pause, as for a comma.
"""

from tts.models.phonemes.phonemize import phonemize, warm_up

__all__ = ["phonemize", "warm_up"]
