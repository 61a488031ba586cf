// A text, and the audio that has been made of it so far. A `place` counts code points, as the server does, through
// all the chapters. A `position` is { passage, offset } in samples, or a { place } to go to, or both once that is found.
const countOf = (text) => text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
const newId = () => `${Date.now()}-${Math.random().toString(36).slice(2)}`;

// One sentence's audio, with the pause after it.
class Passage {
  static PEAK_SECONDS = 0.04;
  static SNAP_SECONDS = 0.4;

  constructor(facts) {
    this.first = this.last = null; // the sentence; `from` and `to` also cover what lies between it and the next
    this.marks = []; // { text, start, end, first, last, sentence }, in seconds from our start
    this.words = []; // the same for each word, which is `guessed` where the model does not tell
    this.peaks = [];
    this.length = 0;
    this.chunks = []; // null while the samples are only in `blob`
    this.complete = false;
    Object.assign(this, facts);
  }

  get seconds() {
    return this.length / this.rate;
  }

  get block() {
    return Math.round(this.rate * Passage.PEAK_SECONDS);
  }

  append(samples) {
    for (let i = 0, block = this.block; i < samples.length; i++) {
      const at = Math.floor((this.length + i) / block);
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(samples[i]));
    }
    this.chunks.push(samples);
    this.length += samples.length;
  }

  time(marks, estimates) {
    this.marks.push(...marks);
    const all = [...this.words, ...marks, ...estimates.map((word) => ({ ...word, guessed: true }))];
    this.words = [...new Map(all.map((word) => [word.first, word])).values()].sort((one, other) => one.first - other.first);
  }

  toBlob() {
    return this.blob ?? new Blob(this.chunks);
  }

  // If the browser has cleared its storage, the listener gets silence, and not a player that hangs.
  load() {
    const loaded = (samples) => Object.assign(this, { chunks: [new Int16Array(samples)], loading: null });
    return (this.loading ??= this.blob.arrayBuffer().then(loaded, () => loaded(this.length)));
  }

  samplesFrom(offset) {
    for (const chunk of this.chunks) {
      if (offset < chunk.length) return chunk.subarray(offset);
      offset -= chunk.length;
    }
  }

  // Null until the times of the words have come.
  offsetOf(place) {
    if (place <= (this.first ?? this.from)) return 0;
    const word = this.words.find(({ last }) => last > place);
    if (!word) return this.complete ? this.length : null;
    const share = Passage.isPhrase(word) ? Math.max(0, place - word.first) / (word.last - word.first) : 0;
    if (!share && !word.guessed) return Math.round(word.start * this.rate);
    if (!this.complete) return null;
    // From the lull before the guess, so as not to start within a word.
    const guess = Math.floor((word.start + share * (word.end - word.start)) / Passage.PEAK_SECONDS);
    const earliest = Math.max(0, guess - Passage.SNAP_SECONDS / Passage.PEAK_SECONDS);
    const near = this.peaks.slice(earliest, guess + 1);
    return (earliest + Math.max(0, near.lastIndexOf(Math.min(...near)))) * this.block;
  }

  // Text without spaces is timed by clauses. A place within one goes by its share of the letters.
  static isPhrase = ({ text }) => /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{3}/u.test(text);

  // The words that are heard at `offset`, and the likeliest place among them.
  heardAt(offset) {
    const seconds = (offset + 1) / this.rate;
    const word = this.words.findLast(({ start }) => start <= seconds) ?? this.words[0];
    if (!word) return { place: this.first ?? this.from, first: this.first, last: this.last };
    const { start, end, first, last } = word;
    const share = Passage.isPhrase(word) ? Math.min(Math.max((seconds - start) / (end - start), 0), 1) || 0 : 0;
    return { place: first + Math.floor(share * (last - first - 1)), first, last };
  }
}

class Reading {
  static KEPT_SECONDS = 7200; // 350 MB of the browser's disk. What goes is made again if it is wanted

  // `book` is the id of the document that the chapters come from, if any.
  constructor({ id = newId(), book = null, title = "", chapters, options }) {
    Object.assign(this, { id, book, title, options, length: 0, passages: [] });
    this.chapters = chapters.map(({ title, text }) => ({ title, text, first: this.length, last: (this.length += countOf(text)) }));
  }

  static async restore() {
    const facts = await Store.get("reading");
    if (!facts) return null;
    const reading = new Reading(facts);
    for (const kept of await Store.all(`passage/${facts.id}/`)) reading.passages.push(new Passage(kept));
    reading.passages.sort((one, other) => one.from - other.from);
    return reading;
  }

  // In place of the last one.
  save() {
    const { id, book, title, chapters, options } = this;
    Store.delete(Store.under("passage/"));
    Store.put("reading", { id, book, title, chapters, options });
  }

  // An estimate, for text that has no audio yet.
  get secondsPerLetter() {
    return FACTS.secondsPerCharacter / this.options.speed;
  }

  chapterAt(place) {
    return this.chapters.find(({ last }) => place < last) ?? this.chapters.at(-1);
  }

  within({ first, last }) {
    return this.passages.slice(this.countBefore(first), this.countBefore(last));
  }

  countBefore(place) {
    let [low, high] = [0, this.passages.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.passages[middle].from < place) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  at(place) {
    const passage = this.passages[this.countBefore(place + 1) - 1];
    return passage && place < passage.to ? passage : null;
  }

  placeOf({ passage, offset, place }) {
    return place ?? passage.heardAt(offset).place;
  }

  // What can be played from `position` on: its passages and seconds, and the `gap` at which it ends, if before `end`.
  ahead(position, most = Infinity, end = this.length) {
    const found = { passages: [], seconds: position.passage ? -position.offset / position.passage.rate : 0, gap: null };
    for (let place = position.passage?.from ?? position.place; place < end && found.seconds < most; ) {
      const passage = this.at(place);
      if (passage) found.passages.push(passage), (found.seconds += passage.seconds);
      if (!passage?.complete) return { ...found, gap: passage?.from ?? place };
      place = passage.to;
    }
    return found;
  }

  // The first place in a chapter that has no audio yet, or null.
  gapIn({ first, last }) {
    return this.ahead({ place: first }, Infinity, last).gap;
  }

  // Seconds of a chapter: `before` a position, `made` so far, and in `all`. What is not made goes by its letters.
  timing(chapter, position) {
    const passages = this.within(chapter);
    const sum = (items, measure) => items.reduce((total, each) => total + measure(each), 0);
    const whole = passages.filter(({ complete }) => complete);
    const [letters, seconds] = [({ from, to }) => to - from, (each) => each.seconds];
    const pace = (sum(whole, seconds) + 200 * this.secondsPerLetter) / (sum(whole, letters) + 200);
    const upTo = (place) => {
      const earlier = whole.filter(({ to }) => to <= place);
      return sum(earlier, seconds) + Math.max(0, place - chapter.first - sum(earlier, letters)) * pace;
    };
    const { passage, offset, place } = position;
    const before = passage ? upTo(passage.from) + offset / passage.rate : upTo(place);
    return { before, made: sum(passages, seconds), all: Math.max(upTo(chapter.last), before), pace };
  }

  // Returns the unfinished passage that it takes the place of, if any.
  add(passage) {
    const old = this.at(passage.from);
    const replaced = old && !old.complete ? old : null;
    if (replaced) this.passages.splice(this.passages.indexOf(replaced), 1);
    this.passages.splice(this.countBefore(passage.from + 1), 0, passage);
    return replaced;
  }

  async finish(passage, to, nextIndex) {
    Object.assign(passage, { to, nextIndex, complete: true, blob: passage.toBlob(), madeAt: Date.now() });
    const key = this.keyOf(passage);
    await Store.put(key, { ...passage, chunks: null, loading: null });
    passage.blob = (await Store.get(key))?.blob ?? passage.blob;
  }

  keyOf({ from }) {
    return `passage/${this.id}/${from}`;
  }

  // Only the next half minute stays in memory. Past the limit, the oldest audio of other chapters goes altogether.
  tidy(position, making) {
    const near = new Set(this.ahead(position, 30).passages);
    for (const passage of this.passages) if (passage.complete && !near.has(passage)) passage.chunks = null;
    let excess = this.passages.reduce((total, { seconds }) => total + seconds, 0) - Reading.KEPT_SECONDS;
    if (excess <= 0) return;
    const oldestFirst = (one, other) => (one.madeAt ?? 0) - (other.madeAt ?? 0); // those left unfinished before all
    const needed = new Set([...this.within(this.chapterAt(this.placeOf(position))), ...this.ahead(position, 600).passages]);
    for (const passage of this.passages.filter((each) => each !== making && !needed.has(each)).sort(oldestFirst)) {
      if (excess <= 0) break;
      excess -= passage.seconds;
      this.passages.splice(this.passages.indexOf(passage), 1);
      Store.delete(this.keyOf(passage));
    }
  }
}
