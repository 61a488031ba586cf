// Shows the chapter that is being read, marks the words that are heard, and scrolls with them.
class Script {
  static BLOCK = /[^]{1,3000}?(?:\n\s*\n|$)|[^]{1,3000}[.!?。！？]\s*|[^]{1,3000}\s|[^]{1,3000}/gu; // each word lays out only its own
  static HANDS_OFF_MS = 4000; // after the visitor has scrolled

  constructor(box, chosen) {
    this.box = box;
    this.blocks = []; // { node, first, letters, marker }
    this.scrolledAt = -Infinity;
    for (const kind of ["wheel", "touchmove", "pointerdown"]) {
      box.addEventListener(kind, () => (this.scrolledAt = performance.now()), { passive: true });
    }
    box.addEventListener("keydown", ({ key }) => /Up|Down/.test(key) && (this.scrolledAt = performance.now()));
    box.addEventListener("click", (event) => {
      const place = getSelection().isCollapsed ? this.placeAt(event.clientX, event.clientY) : null;
      if (place !== null) chosen(this.start("word", place));
    });
  }

  show(chapter, isDocument) {
    if (chapter === this.chapter) return;
    Object.assign(this, { chapter, marked: null, painted: [] });
    let first = chapter.first;
    this.blocks = (chapter.text.match(Script.BLOCK) ?? []).map((text) => {
      const marker = isDocument ? (text.match(/^#+ /)?.[0].length ?? 0) : 0;
      const className = marker ? "sv-heading" : isDocument && !/\n\s*([-*] |\d+[.)] )/.test(text) ? "sv-flowing" : "";
      const block = { node: make("p", { className, dir: "auto" }), first, letters: Array.from(text.trimEnd()), marker };
      first += countOf(text);
      this.paint(block, 0, 0);
      return block;
    });
    this.box.replaceChildren(...this.blocks.map(({ node }) => node));
    this.box.scrollTop = 0;
  }

  paint({ node, first, letters, marker }, from, to) {
    const [start, end] = [from, to].map((place) => Math.max(place - first, marker));
    const slice = (a, b) => letters.slice(a, b).join("");
    node.replaceChildren(slice(marker, start), ...(end > start ? [make("mark", {}, slice(start, end))] : []), slice(end));
  }

  follow() {
    this.scrolledAt = -Infinity;
  }

  highlight(first, last) {
    if ([first, last].join() === this.marked) return;
    this.marked = [first, last].join();
    for (const block of this.painted) this.paint(block, 0, 0);
    this.painted = this.blocks.filter((block) => block.first < last && first < block.first + block.letters.length);
    for (const block of this.painted) this.paint(block, first, last);
    const { box } = this;
    const mark = box.querySelector("mark");
    if (!mark || performance.now() < this.scrolledAt + Script.HANDS_OFF_MS) return;
    const top = mark.offsetTop - box.scrollTop;
    if (top >= 0 && top + mark.offsetHeight <= box.clientHeight * 0.85) return;
    const glides = Math.abs(top) < 2 * box.clientHeight && !matchMedia("(prefers-reduced-motion)").matches;
    box.scrollTo({ top: mark.offsetTop - box.clientHeight / 6, behavior: glides ? "smooth" : "instant" });
  }

  placeAt(x, y) {
    const caret = document.caretPositionFromPoint?.(x, y) ?? document.caretRangeFromPoint?.(x, y);
    const [node, offset] = [caret?.offsetNode ?? caret?.startContainer, caret?.offset ?? caret?.startOffset];
    const block = this.blocks.find((each) => node && each.node.contains(node));
    if (!block) return null;
    const range = new Range();
    if (node.nodeType === Node.TEXT_NODE && offset) {
      range.setStart(node, offset - 1);
      range.setEnd(node, offset);
    }
    // The caret goes to the nearer side of a letter, which in Chinese may already be the next word.
    const onLetterBefore = !range.collapsed && x < range.getBoundingClientRect().right;
    range.setStart(block.node, 0);
    range.setEnd(node, offset);
    return block.first + Math.min(block.marker + countOf(range.toString()) - onLetterBefore, block.letters.length - 1);
  }

  // The [first, last] places of each "word" or "sentence" in and beside the block that holds `place`.
  spans(granularity, place) {
    const at = this.blocks.findLastIndex(({ first }) => first <= place);
    const segmenter = new Intl.Segmenter(undefined, { granularity });
    return this.blocks.slice(Math.max(at - 1, 0), at + 2).flatMap(({ first, letters }) =>
      [...segmenter.segment(letters.join("").replaceAll("\n", " "))].flatMap(({ segment, isWordLike }) => {
        const span = [first, (first += countOf(segment))];
        return isWordLike === false ? [] : [span];
      }),
    );
  }

  start(granularity, place) {
    return this.spans(granularity, place).findLast(([first]) => first <= place)?.[0] ?? Math.min(place, this.chapter.first);
  }

  after(granularity, place) {
    return this.spans(granularity, place).find(([first]) => first > place)?.[0] ?? this.chapter.last;
  }
}
