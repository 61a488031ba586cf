// Shows the current chapter, highlights the word that is being spoken, and scrolls to keep it in view.
class TextView {
  static MANUAL_SCROLL_MS = 4000; // Automatic scrolling pauses for this long after the visitor scrolls.
  static CONTRACTION = /^(?:it|let|s?he|that|t?here|what|who|where|how)['’]s$/i;

  // `onWordClick` receives the word's first character index, and whether it was a request for the context menu.
  constructor(box, onWordClick) {
    this.box = box;
    this.blocks = []; // These are the blocks that have words, from `Markup`, each with its `node`.
    this.starts = new WeakMap(); // This maps each text node to the index of its first character.
    this.scrolledAt = -Infinity;
    for (const kind of ["wheel", "touchmove", "pointerdown"]) {
      box.addEventListener(kind, () => (this.scrolledAt = performance.now()), { passive: true });
    }
    box.addEventListener("keydown", ({ key }) => /Up|Down/.test(key) && (this.scrolledAt = performance.now()));
    for (const kind of ["click", "contextmenu"]) {
      box.addEventListener(kind, (event) => {
        const charIndex = getSelection().isCollapsed ? this.charIndexAt(event.clientX, event.clientY) : null;
        if (charIndex === null) return;
        event.preventDefault();
        onWordClick(this.startOf("word", charIndex), kind === "contextmenu");
      });
    }
  }

  // A document's single line breaks are not shown. `titleOf` names a voice, if it exists.
  show(chapter, isDocument, titleOf) {
    if (chapter === this.chapter) return;
    Object.assign(this, { chapter, marked: null, painted: [] });
    const [blocks, nodes] = [Markup.parse(chapter.text, chapter.first, titleOf), []];
    for (const block of blocks) {
      const isItem = ["ul", "ol"].includes(block.kind);
      block.node = createElement(isItem ? "li" : block.kind, { dir: "auto" });
      if (block.number) block.node.value = Number(block.number);
      if (!isItem) nodes.push(block.node);
      else if (nodes.at(-1)?.localName === block.kind) nodes.at(-1).append(block.node);
      else nodes.push(createElement(block.kind, { dir: "auto" }, block.node));
      this.paint(block, 0, 0);
    }
    this.blocks = blocks.filter(({ characters }) => characters.some((each) => /[\p{L}\p{N}]/u.test(each)));
    this.box.classList.toggle("sv-flowing", isDocument);
    this.box.replaceChildren(...nodes);
    this.box.scrollTop = 0;
  }

  // Draws a block, with the characters from `from` to `to` highlighted.
  paint({ node, runs }, from, to) {
    const nodes = runs.flatMap(({ first, characters, label, className, tags }) => {
      if (label) return [createElement("span", { className }, label)];
      const edges = [0, ...[from, to].map((at) => Math.min(Math.max(at - first, 0), characters.length)), characters.length];
      return [0, 1, 2].filter((part) => edges[part] < edges[part + 1]).map((part) => {
        const text = new Text(characters.slice(edges[part], edges[part + 1]).join(""));
        this.starts.set(text, first + edges[part]);
        return [...(part === 1 ? ["mark"] : []), ...tags].reduce((child, tag) => createElement(tag, {}, child), text);
      });
    });
    node.replaceChildren(...nodes);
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
    if (!this.starts.has(node)) return null;
    const range = new Range();
    range.setStart(node, Math.max(offset - 1, 0));
    range.setEnd(node, offset);
    // The caret snaps to the nearer side of a character, which in Chinese may already be in the next word.
    const { left, right } = range.getBoundingClientRect();
    const onPreviousCharacter = offset === node.length || (!range.collapsed && left <= x && x < right);
    return this.starts.get(node) + codePointLength(node.data.slice(0, offset)) - onPreviousCharacter;
  }

  // Returns the word that contains `charIndex`, or else the next one, as { first, text }. "7:05", "U.S" and "C++" are
  // single words, and an English possessive is left off.
  wordAt(charIndex) {
    const [first, last] = this.spans("word", charIndex).find(([, last]) => last > charIndex) ?? [];
    const block = this.blocks.findLast((each) => each.first <= first);
    if (!block) return null;
    const between = (from, to) => block.characters.slice(Math.max(from - block.first, 0), to - block.first).join("");
    const [before] = between(first - 30, first).match(/(?:[\p{L}\p{N}]+[.:])*$/u);
    const [after] = between(last, last + 30).match(/^(?:[.:][\p{L}\p{N}]+)*[+#]*/u);
    const text = (before + between(first, last) + after).replaceAll("\u2060", "");
    return { first, text: TextView.CONTRACTION.test(text) ? text : text.replace(/['’]s$/, "") };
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
