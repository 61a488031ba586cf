// Shows the current chapter, highlights the word that is being spoken, and scrolls to keep it in view.
class TextView {
  // The text is split into blocks, so that moving the highlight lays out only one block again.
  static BLOCK = /[^]{1,3000}?(?:\n\s*\n|$)|[^]{1,3000}[.!?。！？؟۔।]\s*|[^]{1,3000}\s|[^]{1,3000}/gu;
  static MANUAL_SCROLL_MS = 4000; // Automatic scrolling pauses for this long after the visitor scrolls.

  constructor(box, onWordClick) {
    this.box = box;
    this.blocks = []; // Each is { node, first, characters, marker }. `marker` is the length of a heading's "# ".
    this.scrolledAt = -Infinity;
    for (const kind of ["wheel", "touchmove", "pointerdown"]) {
      box.addEventListener(kind, () => (this.scrolledAt = performance.now()), { passive: true });
    }
    box.addEventListener("keydown", ({ key }) => /Up|Down/.test(key) && (this.scrolledAt = performance.now()));
    box.addEventListener("click", (event) => {
      const charIndex = getSelection().isCollapsed ? this.charIndexAt(event.clientX, event.clientY) : null;
      if (charIndex !== null) onWordClick(this.startOf("word", charIndex));
    });
  }

  show(chapter, isDocument) {
    if (chapter === this.chapter) return;
    Object.assign(this, { chapter, marked: null, painted: [] });
    let first = chapter.first;
    this.blocks = (chapter.text.match(TextView.BLOCK) ?? []).map((text) => {
      const marker = isDocument ? (text.match(/^#+ /)?.[0].length ?? 0) : 0;
      const className = marker ? "sv-heading" : isDocument && !/\n\s*([-*] |\d+[.)] )/.test(text) ? "sv-flowing" : "";
      const block = { node: createElement("p", { className, dir: "auto" }), first, characters: Array.from(text.trimEnd()), marker };
      first += codePointLength(text);
      this.paint(block, 0, 0);
      return block;
    });
    this.box.replaceChildren(...this.blocks.map(({ node }) => node));
    this.box.scrollTop = 0;
  }

  paint({ node, first, characters, marker }, from, to) {
    const [start, end] = [from, to].map((charIndex) => Math.max(charIndex - first, marker));
    const slice = (a, b) => characters.slice(a, b).join("");
    node.replaceChildren(slice(marker, start), ...(end > start ? [createElement("mark", {}, slice(start, end))] : []), slice(end));
  }

  resumeAutoScroll() {
    this.scrolledAt = -Infinity;
  }

  highlight(first, last) {
    if ([first, last].join() === this.marked) return;
    this.marked = [first, last].join();
    for (const block of this.painted) this.paint(block, 0, 0);
    this.painted = this.blocks.filter((block) => block.first < last && first < block.first + block.characters.length);
    for (const block of this.painted) this.paint(block, first, last);
    const { box } = this;
    const mark = box.querySelector("mark");
    if (!mark || performance.now() < this.scrolledAt + TextView.MANUAL_SCROLL_MS) return;
    const top = mark.offsetTop - box.scrollTop;
    if (top >= 0 && top + mark.offsetHeight <= box.clientHeight * 0.85) return;
    const smooth = Math.abs(top) < 2 * box.clientHeight && !matchMedia("(prefers-reduced-motion)").matches;
    box.scrollTo({ top: mark.offsetTop - box.clientHeight / 6, behavior: smooth ? "smooth" : "instant" });
  }

  charIndexAt(x, y) {
    const caret = document.caretPositionFromPoint?.(x, y) ?? document.caretRangeFromPoint?.(x, y);
    const [node, offset] = [caret?.offsetNode ?? caret?.startContainer, caret?.offset ?? caret?.startOffset];
    const block = this.blocks.find((each) => node && each.node.contains(node));
    if (!block) return null;
    const range = new Range();
    if (node.nodeType === Node.TEXT_NODE && offset) {
      range.setStart(node, offset - 1);
      range.setEnd(node, offset);
    }
    // The caret snaps to the nearer side of a character, which in Chinese may already be in the next word.
    const { left, right } = range.getBoundingClientRect();
    const onPreviousCharacter = !range.collapsed && left <= x && x < right;
    range.setStart(block.node, 0);
    range.setEnd(node, offset);
    return block.first + Math.min(block.marker + codePointLength(range.toString()) - onPreviousCharacter, block.characters.length - 1);
  }

  // Returns the [first, last] range of each "word" or "sentence" in the block at `charIndex` and its neighbors.
  spans(granularity, charIndex) {
    const at = this.blocks.findLastIndex(({ first }) => first <= charIndex);
    const segmenter = new Intl.Segmenter(undefined, { granularity });
    return this.blocks.slice(Math.max(at - 1, 0), at + 2).flatMap(({ first, characters }) =>
      [...segmenter.segment(characters.join("").replaceAll("\n", " "))].flatMap(({ segment, isWordLike }) => {
        const span = [first, (first += codePointLength(segment))];
        return isWordLike === false ? [] : [span];
      }),
    );
  }

  startOf(granularity, charIndex) {
    return this.spans(granularity, charIndex).findLast(([first]) => first <= charIndex)?.[0] ?? Math.min(charIndex, this.chapter.first);
  }

  nextStart(granularity, charIndex) {
    return this.spans(granularity, charIndex).find(([first]) => first > charIndex)?.[0] ?? this.chapter.last;
  }
}
