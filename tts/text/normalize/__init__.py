"""Verbalizes clauses: replaces numbers, abbreviations and symbols with spoken words.

`rules` is the rule engine, and `languages` selects a language's rules from `english` or `localized`. `verbalize`
applies them to a clause. `say_as` and `latex` handle text whose markup states how to read it.
"""
