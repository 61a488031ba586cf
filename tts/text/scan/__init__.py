"""First: the source becomes tokens, without its markup and with its pronunciations applied."""
