"""Removes the header and licence that Project Gutenberg adds to a book, in any file format."""

import re

from tts.documents.blocks import ParsedDocument
from tts.documents.document import OmissionFilter

_HINT = "GUTENBERG|Gutenberg|SMALL PRINT"
_START = r"(?i)\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,300}\*{3}|\*END\*THE SMALL PRINT![^\n]{0,100}\*END\*"
END_OF_WORK = r"(?im)\*{3} ?END OF TH(?:E|IS) PROJECT GUTENBERG|^End of (?:the |this )?Project Gutenberg"
_CREDIT = (
    r"(?is)\s*(?:Produced by|E-?text prepared by|This e(?:book|text) was (?:produced|prepared)).{0,600}?(?:\n\n|\Z)"
)


def remove_boilerplate(parsed: ParsedDocument, omissions: OmissionFilter) -> None:
    """Remove the notices in place, and take the title and author from the header.

    Blocks are emptied instead of deleted, so that the positions in the table of contents stay valid.
    """
    blocks = parsed.blocks
    marked = [(index, block) for index, block in enumerate(blocks) if re.search(_HINT, block.text)]
    for index, block in marked:
        if found := re.search(_START, block.text):
            head = "\n".join([*(each.text for each in blocks[:index]), block.text[: found.end()]])
            parsed.title = _field("Title", head) or parsed.title
            parsed.author = parsed.author or _field("Author", head)
            if omissions.omit("boilerplate", head):
                block.text = block.text[found.end() :].strip()
                for each in blocks[:index]:
                    each.text = ""
                first = next((each for each in blocks[index:] if each.text), block)
                if (credit := re.match(_CREDIT, first.text)) and omissions.omit("boilerplate", credit[0]):
                    first.text = first.text[credit.end() :].strip()
            break
    for index, block in marked:
        if found := re.search(END_OF_WORK, block.text):
            tail = [block.text[found.start() :], *(each.text for each in blocks[index + 1 :])]
            if omissions.omit("boilerplate", "\n".join(tail)):
                block.text = block.text[: found.start()].strip()
                for each in blocks[index + 1 :]:
                    each.text = ""
            break


def _field(name: str, head: str) -> str:
    found = re.search(rf"(?m)^{name}: *(.+)", head)
    return found[1] if found else ""
