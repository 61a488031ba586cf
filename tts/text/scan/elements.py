"""What HTML elements mean for speech."""

from tts.text.patterns import word_set

HEADINGS = word_set("h1 h2 h3 h4 h5 h6 caption summary")
ITEMS = word_set("li dt dd tr option")
CELLS = word_set("td th")
PARAGRAPHS = word_set(
    "p div section article main aside header footer blockquote pre ul ol dl table figure figcaption hr address "
    "details form fieldset center body html"
)
UNSPOKEN = word_set("script style title nav template noscript svg iframe rt rp select")
INLINE = word_set(
    "a abbr b bdi bdo big br button cite code col colgroup del dfn em font head i img input ins kbd label link mark "
    "meta picture q ruby s samp small source span speak strike strong sub sup tbody tfoot thead time tt u var wbr"
)
KNOWN = HEADINGS | ITEMS | CELLS | PARAGRAPHS | UNSPOKEN | INLINE
