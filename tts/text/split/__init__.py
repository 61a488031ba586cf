"""Second: tokens are grouped into clauses, and the ends of sentences are found."""
