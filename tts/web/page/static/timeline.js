// A timeline is a text with the audio that has been generated for it so far.
// A `charIndex` counts code points, as the server does, across all the chapters. A `position` is { segment, offset },
// with the offset in samples, or a { charIndex } to seek to. It has all three once the seek has been resolved.
const codePointLength = (text) => text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
const newId = () => `${Date.now()}-${Math.random().toString(36).slice(2)}`;

// One sentence's audio, with the pause after it. Its fields are stored in IndexedDB, so they must not be renamed.
class Segment {
  static PEAK_SECONDS = 0.04;
  static SNAP_SECONDS = 0.4;

  constructor(fields) {
    // This is the sentence's range. `from` and `to` also cover the text up to the next one.
    this.first = this.last = null;
    this.marks = []; // Each is { text, start, end, first, last, sentence }, with times from the segment's start.
    this.words = []; // These are the best times for each word. An estimate has `guessed` set, a name that is in browser storage.
    this.peaks = [];
    this.length = 0;
    this.chunks = []; // This is null while the samples are only in `blob`.
    this.complete = false;
    Object.assign(this, fields);
  }

  get seconds() {
    return this.length / this.rate;
  }

  get samplesPerPeak() {
    return Math.round(this.rate * Segment.PEAK_SECONDS);
  }

  append(samples) {
    for (let i = 0, samplesPerPeak = this.samplesPerPeak; i < samples.length; i++) {
      const at = Math.floor((this.length + i) / samplesPerPeak);
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(samples[i]));
    }
    this.chunks.push(samples);
    this.length += samples.length;
  }

  addTimestamps(marks, estimates) {
    this.marks.push(...marks);
    const all = [...this.words, ...marks, ...estimates.map((word) => ({ ...word, guessed: true }))];
    this.words = [...new Map(all.map((word) => [word.first, word])).values()].sort((one, other) => one.first - other.first);
  }

  toBlob() {
    return this.blob ?? new Blob(this.chunks);
  }

  // Reads the samples from `blob`. If the browser has cleared its storage, they are silence, so playback does not hang.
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

  // Returns the sample offset at which a character is spoken, or null if its timestamps have not arrived.
  offsetOf(charIndex) {
    if (charIndex <= (this.first ?? this.from)) return 0;
    const word = this.words.find(({ last }) => last > charIndex);
    if (!word) return this.complete ? this.length : null;
    const fraction = Segment.isClause(word) ? Math.max(0, charIndex - word.first) / (word.last - word.first) : 0;
    if (!fraction && !word.guessed) return Math.round(word.start * this.rate);
    if (!this.complete) return null;
    // Start at the quietest point just before the estimate, to avoid starting in the middle of a word.
    const guess = Math.floor((word.start + fraction * (word.end - word.start)) / Segment.PEAK_SECONDS);
    const earliest = Math.max(0, guess - Segment.SNAP_SECONDS / Segment.PEAK_SECONDS);
    const near = this.peaks.slice(earliest, guess + 1);
    return (earliest + Math.max(0, near.lastIndexOf(Math.min(...near)))) * this.samplesPerPeak;
  }

  // Text without spaces is timed by clause. Times within a clause are interpolated linearly.
  static isClause = ({ text }) => /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{3}/u.test(text);

  // Returns the range of the word that is spoken at `offset`, and the most likely `charIndex` within it.
  wordAt(offset) {
    const seconds = (offset + 1) / this.rate;
    const word = this.words.findLast(({ start }) => start <= seconds) ?? this.words[0];
    if (!word) return { charIndex: this.first ?? this.from, first: this.first, last: this.last };
    const { start, end, first, last } = word;
    const fraction = Segment.isClause(word) ? Math.min(Math.max((seconds - start) / (end - start), 0), 1) || 0 : 0;
    return { charIndex: first + Math.floor(fraction * (last - first - 1)), first, last };
  }
}

class Timeline {
  static IN_MEMORY_SECONDS = 30;
  static PROTECTED_SECONDS = 600; // This much audio after the playhead is never evicted.
  static MAX_STORED_SECONDS = 7200; // This is 350 MB on disk. Evicted audio is generated again if it is needed.

  // `book` is the id of the document that the chapters come from, if any. The `id` starts with the time.
  constructor({ id = newId(), book = null, title = "", chapters, options, voiceTitle }) {
    Object.assign(this, { id, book, title, options, length: 0, segments: [] });
    this.voiceTitle = voiceTitle ?? (options.voice?.startsWith("own/") ? "Your voice" : options.voice);
    this.chapters = chapters.map(({ title, text }) => ({ title, text, first: this.length, last: (this.length += codePointLength(text)) }));
  }

  // Returns the stored timelines without their audio, the newest first.
  static async allStored() {
    return (await Store.all("take/")).map((fields) => new Timeline(fields)).reverse();
  }

  static async restoreAll() {
    const only = await Store.get("reading"); // Release 0.1 stored one timeline, under this key.
    if (only && (await new Timeline(only).save())) await Store.delete("reading");
    const timelines = await Timeline.allStored();
    for (const timeline of timelines) {
      const stored = await Store.all(`passage/${timeline.id}/`);
      timeline.segments = stored.map((fields) => new Segment(fields)).sort((one, other) => one.from - other.from);
    }
    return timelines;
  }

  // The audio is stored separately, under keys that start with "passage/", as visitors' browsers already have it.
  save() {
    const { id, book, title, chapters, options, voiceTitle } = this;
    return Store.put(`take/${id}`, { id, book, title, chapters, options, voiceTitle });
  }

  delete() {
    Store.delete(`take/${this.id}`);
    Store.delete(Store.withPrefix(`passage/${this.id}/`));
  }

  // This estimate is used for text that has no audio yet.
  get secondsPerCharacter() {
    return CONFIG.secondsPerCharacter / this.options.speed;
  }

  chapterAt(charIndex) {
    return this.chapters.find(({ last }) => charIndex < last) ?? this.chapters.at(-1);
  }

  segmentsIn({ first, last }) {
    return this.segments.slice(this.countBefore(first), this.countBefore(last));
  }

  countBefore(charIndex) {
    let [low, high] = [0, this.segments.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.segments[middle].from < charIndex) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  segmentAt(charIndex) {
    const segment = this.segments[this.countBefore(charIndex + 1) - 1];
    return segment && charIndex < segment.to ? segment : null;
  }

  // Returns the segments whose text contains a word, whatever its case, accents and punctuation.
  segmentsWith(word) {
    const letters = (text) => text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
    return this.chapters.flatMap((chapter) => {
      const segments = this.segmentsIn(chapter);
      const characters = segments.length ? Array.from(chapter.text) : [];
      const textOf = ({ from, to }) => characters.slice(from - chapter.first, to - chapter.first).join("");
      return segments.filter((segment) => letters(textOf(segment)).includes(letters(word)));
    });
  }

  charIndexOf({ segment, offset, charIndex }) {
    return charIndex ?? segment.wordAt(offset).charIndex;
  }

  // Returns the contiguous audio from `position` on: its `segments`, its `seconds`, and the `gap` at which it stops.
  // The gap is a character index, or null if the audio reaches `end` or lasts `maxSeconds`.
  bufferedFrom(position, maxSeconds = Infinity, end = this.length) {
    const found = { segments: [], seconds: position.segment ? -position.offset / position.segment.rate : 0, gap: null };
    for (let charIndex = position.segment?.from ?? position.charIndex; charIndex < end && found.seconds < maxSeconds; ) {
      const segment = this.segmentAt(charIndex);
      if (segment) found.segments.push(segment), (found.seconds += segment.seconds);
      if (!segment?.complete) return { ...found, gap: segment?.from ?? charIndex };
      charIndex = segment.to;
    }
    return found;
  }

  // Returns the index of the first character in a chapter that has no audio yet, or null.
  firstGapIn({ first, last }) {
    return this.bufferedFrom({ charIndex: first }, Infinity, last).gap;
  }

  // Returns the chapter's whole sentences that play without a gap around `charIndex`, or else the nearest such run.
  runAround(chapter, charIndex) {
    const runs = [];
    for (const segment of this.segmentsIn(chapter).filter(({ complete }) => complete)) {
      if (runs.at(-1)?.at(-1).to === segment.from) runs.at(-1).push(segment);
      else runs.push([segment]);
    }
    return runs.findLast(([{ from }]) => from <= charIndex) ?? runs[0] ?? [];
  }

  // Returns a chapter's seconds `before` a position, `generated` so far, and in `total`. Text without audio is
  // estimated at the rate observed so far, smoothed toward the default rate.
  durations(chapter, position) {
    const segments = this.segmentsIn(chapter);
    const sum = (items, measure) => items.reduce((total, each) => total + measure(each), 0);
    const completed = segments.filter(({ complete }) => complete);
    const [characters, seconds] = [({ from, to }) => to - from, (each) => each.seconds];
    const observedRate = (sum(completed, seconds) + 200 * this.secondsPerCharacter) / (sum(completed, characters) + 200);
    const upTo = (charIndex) => {
      const earlier = completed.filter(({ to }) => to <= charIndex);
      return sum(earlier, seconds) + Math.max(0, charIndex - chapter.first - sum(earlier, characters)) * observedRate;
    };
    const { segment, offset, charIndex } = position;
    const before = segment ? upTo(segment.from) + offset / segment.rate : upTo(charIndex);
    return { before, generated: sum(segments, seconds), total: Math.max(upTo(chapter.last), before) };
  }

  // Inserts a segment, and returns the incomplete segment that it replaces, if any.
  add(segment) {
    const old = this.segmentAt(segment.from);
    const replaced = old && !old.complete ? old : null;
    if (replaced) this.detach(replaced);
    this.segments.splice(this.countBefore(segment.from + 1), 0, segment);
    return replaced;
  }

  async finish(segment, to, nextIndex) {
    Object.assign(segment, { to, nextIndex, complete: true, blob: segment.toBlob(), madeAt: Date.now() });
    const key = this.keyOf(segment);
    await Store.put(key, { ...segment, chunks: null, loading: null });
    segment.blob = (await Store.get(key))?.blob ?? segment.blob;
  }

  // The segment stays in storage, until another that starts at the same character is complete.
  detach(segment) {
    this.segments.splice(this.segments.indexOf(segment), 1);
  }

  remove(segment) {
    this.detach(segment);
    Store.delete(this.keyOf(segment));
  }

  keyOf({ from }) {
    return `passage/${this.id}/${from}`;
  }

  // Frees all samples except those of the next `IN_MEMORY_SECONDS`. If the timeline is over `MAX_STORED_SECONDS`, this
  // also deletes the oldest segments of other chapters from storage.
  evict(position, inProgress) {
    const near = new Set(this.bufferedFrom(position, Timeline.IN_MEMORY_SECONDS).segments);
    for (const segment of this.segments) if (segment.complete && !near.has(segment)) segment.chunks = null;
    let excess = this.segments.reduce((total, { seconds }) => total + seconds, 0) - Timeline.MAX_STORED_SECONDS;
    if (excess <= 0) return;
    const oldestFirst = (one, other) => (one.madeAt ?? 0) - (other.madeAt ?? 0); // Incomplete segments sort first.
    const upcoming = this.bufferedFrom(position, Timeline.PROTECTED_SECONDS).segments;
    const needed = new Set([...this.segmentsIn(this.chapterAt(this.charIndexOf(position))), ...upcoming]);
    for (const segment of this.segments.filter((each) => each !== inProgress && !needed.has(each)).sort(oldestFirst)) {
      if (excess <= 0) break;
      excess -= segment.seconds;
      this.remove(segment);
    }
  }
}
