"""Extracts the main content of an HTML page by finding the elements that a person would not read aloud.

A class name such as `related` or `menu` does not remove a section that has paragraphs, few links and no controls.
These rules prefer reading too much to losing text. On the 181 pages of Zyte's article extraction benchmark, scored on
four-word sequences, they have a precision of 0.84 and a recall of 0.99, and 3 pages lose over 10% of their article.
trafilatura 2.4 has 0.94, 0.98 and 11 pages, and does not report what it removed, so it is not used.
"""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts.documents.chapters import CONTENTS_TITLE

MIN_CONTENT_LETTERS = 10

OmittedElements = dict[int, str]  # Maps an element's `mem_id` to a key of `OMISSIONS`.

# These values of `role` and `epub:type` state what an element is.
_ROLES_BY_KIND = {
    "footnotes": "footnote footnotes endnote endnotes rearnote rearnotes noteref backlink",
    "numbers": "pagebreak page-list pagelist",
    "heads": "pageheader pagefooter",
    "contents": "toc landmarks loi lot",
    "menus": "navigation banner contentinfo search dialog alertdialog menu menubar toolbar tablist complementary "
    "button",
}
_ROLES = {role: kind for kind, roles in _ROLES_BY_KIND.items() for role in roles.split()}
# These class names and ids only suggest what an element is.
_CLASS_PATTERNS = {
    "footnotes": r"(?:foot|end)-?notes?(?:-.*)?|fn-?(?:anchor|ref)|noteref|references|reflist|mw-ref|sidenote",
    "numbers": r"(?:x-ebookmaker-)?(?:page|pg|line|l|verse)-?(?:num(?:ber)?|no)s?|page-?break",
    "heads": r"running-?(?:head(?:er)?|foot(?:er)?|title)",
    "contents": r"toc|table-of-contents",
    "hidden": r"sr-only|visually-?hidden|screen-?reader(?:-text|-only)?",
    "boilerplate": r"tnotes?|trans-?notes?",
}
_SITE_CLASS = (
    r"(?:.*-)?(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|footer|masthead|banner|cookies?|consent|gdpr"
    r"|newsletter|subscribe|signup|share|sharing|social|related|recommended|promo|ads?|advert\w*|sponsor\w*|comments"
    r"|pagination|pager|popup|modal|toolbar|skip|editsection|catlinks|printfooter|noprint|hatnote|ambox|headerlink)"
    r"(?:-.*)?"
)
# Elements whose text a browser does not show as part of the page.
_INVISIBLE_TAGS = dict.fromkeys(("noscript", "iframe", "audio", "video", "canvas", "rt", "rp", "epub:case"), "hidden")
_INVISIBLE_TAGS |= {"title": "pictures", "desc": "pictures", "defs": "pictures", "textarea": "menus"}
# Names that never stand for an article's own text, unlike those in "related-work" or "social-history".
_CERTAIN_SITE_CLASS = (
    r"(?:.*[-_])?(?:ads?|advert\w*|gdpr|navbox|catlinks|printfooter|noprint|hatnote|ambox|newsletter|subscribe|signup"
    r"|share|cookies?[-_]?(?:banner|bar|consent|notice|popup)|modal|popup|toolbar)(?:[-_].*)?"
)
_FORM_CONTROLS = "button, form, textarea, input[type=email], input[type=submit]"
_CHECK_BOXES = "input[type=checkbox i], input[type=radio i]"
_COMMENTS = "div#comments, section#comments, .comments-area, .comment-list, .commentlist"
_HIDING = r"(?i)display\s*:\s*none|visibility\s*:\s*hidden"
_SKIP_LINK = r"(?i)(?:skip|jump|back|return) to (?:main|content|navigation|search|top)"
_NOTE_LABEL = r"\[\w{1,4}\]|\{\d{1,3}\}|[*†‡§↩↑\ufe0e]+"


def hidden_classes(stylesheet: str) -> set[str]:
    """Return the classes that a style sheet always hides. Rules inside @media are conditional and are ignored."""
    depth, selector, found = 0, "", set()
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", stylesheet)):
        if brace == "}" and depth == 1 and re.search(_HIDING, text):
            found |= {name[1] for each in selector.split(",") if (name := re.fullmatch(r"\.([\w-]+)", each.strip()))}
        selector, depth = text.rpartition(";")[2], max(0, depth + (1 if brace == "{" else -1))
    return found


def find_omitted_elements(
    tree: LexborHTMLParser, body: LexborNode, hidden: set[str], is_web_page: bool
) -> OmittedElements:
    """Find the elements to leave out, and remove scripts and styles from `tree`.

    Args:
        tree: The parsed page.
        body: Its body element.
        hidden: The classes that linked style sheets hide.
        is_web_page: True if the page may include a website's navigation, unlike a page of an EPUB.

    Returns:
        The key of `OMISSIONS` for each such element, by the element's `mem_id`.
    """
    hidden = hidden.union(*(hidden_classes(style.text()) for style in tree.css("style:not([media])")))
    tree.strip_tags(["script", "style", "template", "metadata"], recursive=True)
    omitted = {node.mem_id: "menus" for node in body.css(_COMMENTS) if is_web_page and not node.css_first("h1")}
    prose = _prose_lengths(body, omitted)
    # Class names can mislead, as in <div class="has-sidebar">, and scripts can reveal hidden elements. An element that
    # holds most of the prose is therefore kept.
    main_prose_chars = max(prose.get(body.mem_id, 0) / 2, 300)
    for node in body.traverse():
        if not node.is_element_node or node.mem_id == body.mem_id:
            continue
        kind = _declared_kind(node)
        if not kind and not (is_web_page and prose.get(node.mem_id, 0) > main_prose_chars):
            kind = _INVISIBLE_TAGS.get(node.tag or "") or _suggested_kind(node, hidden, is_web_page)
        if kind:
            omitted[node.mem_id] = kind
    if is_web_page:
        site = {node.mem_id: "menus" for node in _site_elements(body, _prose_lengths(body, omitted), omitted)}
        omitted = site | omitted
    return omitted | dict.fromkeys((node.mem_id for node in _linked_contents(body)), "contents")


def _declared_kind(node: LexborNode) -> str | None:
    """Return the kind of omission that the element's role, tag or link states explicitly."""
    attributes = node.attributes
    for role in f"{attributes.get('role') or ''} {attributes.get('epub:type') or ''}".split():
        if kind := _ROLES.get(role.removeprefix("doc-")):
            return kind
    if node.tag == "a" and "#" in (attributes.get("href") or ""):
        label = node.text().strip()
        return "footnotes" if re.fullmatch(_NOTE_LABEL, label) else "menus" if re.match(_SKIP_LINK, label) else None
    if node.tag == "title" and not (node.parent and node.parent.tag in ("svg", "g", "path", "symbol", "a")):
        return "heads"  # A malformed <head> has moved the page's title into the body.
    return "footnotes" if node.tag == "sup" and "reference" in (attributes.get("class") or "") else None


def _suggested_kind(node: LexborNode, hidden: set[str], is_web_page: bool) -> str | None:
    """Return the kind of omission that the element's visibility, tag, classes or id suggest."""
    attributes = node.attributes
    classes = (attributes.get("class") or "").split()
    is_hidden = "hidden" in attributes or re.search(_HIDING, attributes.get("style") or "")
    if is_hidden or attributes.get("aria-hidden") == "true" or not hidden.isdisjoint(classes):
        is_formula = [child.tag for child in node.iter()] == ["math"]  # Hidden MathML is meant for screen readers.
        return None if is_formula else _named_kind(classes, is_web_page) or "hidden"
    if node.tag in ("nav", "button", "select", "dialog"):
        return "menus"
    if node.tag in ("div", "section", "ul", "ol", "table") and (name := attributes.get("id")):
        first = next(node.iter(), None)
        is_titled = first and first.tag in ("h1", "h2", "h3", "h4", "span")
        classes += [] if is_titled else [name]  # The id of a titled section only repeats its title.
    kind = None if node.tag in ("main", "article", "mjx-container") else _named_kind(classes, is_web_page)
    if kind == "menus" and not any(re.fullmatch(_CERTAIN_SITE_CLASS, name[:80].lower()) for name in classes):
        return None if _reads_as_content(node) else kind
    return kind


def _reads_as_content(node: LexborNode) -> bool:
    """Return True if an element has paragraphs, a list or a table, with few links and no form controls."""
    if node.css_first(_FORM_CONTROLS) or _has_link_density(node, 1, 0.15):
        return False
    return bool(node.css_first("p, li, td, dd, blockquote")) and _count_letters([node]) >= MIN_CONTENT_LETTERS


def _named_kind(names: list[str], is_web_page: bool) -> str | None:
    for name in names:
        name = re.sub(r"_+|(?<=[a-z])(?=[A-Z])", "-", name[:80]).lower()
        for kind, pattern in _CLASS_PATTERNS.items():
            if re.fullmatch(pattern, name):
                return kind
        if is_web_page and re.fullmatch(_SITE_CLASS, name) and not re.match(r"(?:has|with|no|tag|category)-", name):
            return "menus"
    return None


def _prose_lengths(body: LexborNode, omitted: OmittedElements) -> dict[int, int]:
    """Return the number of prose characters in each element, not counting short text, links and `omitted`."""
    prose: dict[int, int] = {}
    for node in reversed(list(body.traverse(include_text=True))):  # Children come before their parents.
        length = len((node.text_content or "").strip()) if node.is_text_node else prose.get(node.mem_id, 0)
        if length >= 40 and node.tag != "a" and node.mem_id not in omitted and (parent := node.parent):
            prose[parent.mem_id] = prose.get(parent.mem_id, 0) + length
    return prose


def _site_elements(body: LexborNode, prose: dict[int, int], omitted: OmittedElements) -> Iterator[LexborNode]:
    """Yield the website's elements around and inside the main article, such as sidebars, forms and link lists.

    The article's own ancestors are removed from `omitted`, whatever their class names suggested.
    """
    total = prose.get(body.mem_id, 0)
    mains = body.css("main, [role=main], article, [itemprop~=articleBody]")
    main = body
    for candidate in mains:  # A nested candidate comes after its ancestor.
        ancestors = {node.mem_id for node in self_and_ancestors(candidate)}
        share = 0.4 if main is body else 0.6 if main.mem_id in ancestors else 1
        holds_enough = prose.get(candidate.mem_id, 0) >= share * prose.get(main.mem_id, 0)
        if holds_enough and omitted.keys().isdisjoint(ancestors):
            main = candidate if total or len(mains) == 1 or candidate.tag == "main" else main
    if sum(prose.get(each.mem_id, 0) > 0.3 * total for each in body.css("article")) > 1:
        main = next((each for each in mains if each.tag == "main"), body)  # The page has several articles.
    headline = main.css_first("h1") or next((h1 for h1 in body.css("h1") if not h1.css_first("a")), None)
    starts = [main, headline] if headline else [main]
    if headline and not main.css_first("h1"):  # A list of other posts may be longer than the article itself.
        starts += [node for node in self_and_ancestors(headline) if node.tag == "article"][:1]
    kept = {node.mem_id for start in starts for node in self_and_ancestors(start)}
    inside = {node.mem_id for start in starts for node in start.traverse()}
    for start in starts:
        for node in self_and_ancestors(start):
            omitted.pop(node.mem_id, None)
            if node.mem_id not in inside:
                yield from (child for child in node.iter(include_text=True) if child.mem_id not in kept)
    for node in main.css("footer, aside, form, body > header, ul, ol, div, table, body > a"):
        if node.mem_id in kept or prose.get(node.mem_id, 0) > total / 2:
            continue
        if node.tag == "form":
            if not node.css_first(_CHECK_BOXES) or node.css_first("input[type=email], input[type=password]"):
                yield node
        elif node.tag in ("footer", "aside"):
            is_callout = node.tag == "aside" and main is not body and _reads_as_content(node)
            if not is_callout and not (node.parent and node.parent.tag in ("blockquote", "figure")):
                yield node
        elif not prose.get(node.mem_id) and _has_link_density(node, 1 if node.tag in ("header", "a") else 3):
            yield node


def _linked_contents(body: LexborNode) -> Iterator[LexborNode]:
    """Yield each heading such as "Contents" together with the links below it."""
    for heading in body.css("h1, h2, h3, h4"):
        if re.fullmatch(CONTENTS_TITLE, heading.text().strip(" \n.:")):
            node, links = heading.next, list[LexborNode]()
            while node and (not node.text().strip() or (node.is_element_node and _has_link_density(node, 1, 0.1))):
                links += [node] if node.text().strip() else []
                node = node.next
            yield from [heading, *links] if links else ()


def _has_link_density(node: LexborNode, min_links: int, share: float = 0.7) -> bool:
    """Return True if the element has at least `min_links` links, which hold at least `share` of its text."""
    links = node.css("a[href]")
    return len(links) >= min_links and _count_letters(links) >= share * _count_letters([node])


def _count_letters(nodes: Iterable[LexborNode]) -> int:
    return sum(len(word) for node in nodes for word in node.text().split())


def self_and_ancestors(node: LexborNode | None) -> Iterator[LexborNode]:
    while node and node.tag != "html":
        yield node
        node = node.parent
