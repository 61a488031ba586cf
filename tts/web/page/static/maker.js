// Has a reading made, a stretch at a time, ahead of its listener. Between stretches the server holds nothing for it.
class Maker {
  static STRETCH_SECONDS = 180;
  static LOW_SECONDS = 120; // of audio ahead, under which the next stretch is asked for
  static NEAR = 300; // characters; a running stretch gets there about as soon as a new one would
  static RETRY_MS = [300, 1000, 2000, 4000];
  static CHAPTER_PAUSE = 1; // seconds

  // `changed` is called after each message, with the passage that was replaced, if any.
  constructor(reading, voices, changed, replaced) {
    Object.assign(this, { reading, voices, changed, replaced });
    this.job = null; // the stretch that is being made
    this.whole = null; // a chapter to make all of, wherever the listener is
    this.problem = null;
    this.failures = this.retryAt = 0;
    this.notices = new Set();
    this.seconds = this.elapsed = 0; // of audio, and of making it
  }

  get size() {
    return Math.ceil(Maker.STRETCH_SECONDS / this.reading.secondsPerLetter);
  }

  get failed() {
    return Boolean(this.problem && !this.problem.passes);
  }

  keepAheadOf(position) {
    if (this.failed || performance.now() < this.retryAt) return;
    const { gap } = this.reading.ahead(position, Maker.LOW_SECONDS);
    if (this.job) {
      const { place, last, passage } = this.job;
      if (gap === null || (gap >= (passage?.from ?? place) && gap < Math.min(place + Maker.NEAR, last))) return;
      this.stop();
    }
    const first = gap ?? (this.whole && this.reading.gapIn(this.whole));
    if (first === null) this.whole = this.problem = null;
    else this.make(first);
  }

  stop() {
    this.job?.controller.abort();
    this.job = null;
  }

  tryAgain() {
    Object.assign(this, { problem: null, failures: 0, retryAt: 0 });
  }

  async make(first) {
    const { reading } = this;
    const chapter = reading.chapterAt(first);
    const made = reading.passages[reading.countBefore(first + 1)]?.from ?? Infinity;
    const last = Math.min(first + this.size, chapter.last, made);
    const job = { chapter, first, last, place: first, samples: 0, elapsed: 0, line: 0, controller: new AbortController() };
    this.job = job;
    const before = first > chapter.first ? reading.at(first - 1) : null;
    const stretch = { first: first - chapter.first, last: last - chapter.first, index: before?.complete ? before.nextIndex : null };
    try {
      await this.voices.using(reading.options.voice, async (voice) => {
        const request = { ...reading.options, voice, text: chapter.text };
        for await (const message of Server.events("speak", { request, ...stretch }, job.controller)) {
          if (this.job !== job) return;
          this.receive(job, message);
        }
      });
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      if (this.job !== job) return;
      Object.assign(this, { problem, job: null });
      this.retryAt = performance.now() + (Maker.RETRY_MS[this.failures++] ?? Maker.RETRY_MS.at(-1));
      this.changed();
    }
  }

  receive(job, event) {
    job.line = event.position ?? 0;
    this.problem = null;
    if (event.type === "started") [job.rate, this.status, this.reading.options.seed] = [event.rate, event.status, event.seed];
    if (event.type === "notice") this.notices.add(event.notice);
    if (event.type === "timestamps") this.addTimestamps(job, event);
    if (event.type === "audio") this.addAudio(job, event);
    if (event.type === "done") this.finish(job, event);
    if (event.type === "queued" || event.type === "audio" || event.type === "done") this.changed();
  }

  open(job, first = Infinity) {
    if (!job.passage) {
      job.passage = new Passage({ from: Math.min(job.place, first), to: job.place + 1, rate: job.rate });
      job.began = job.samples / job.rate;
      const replaced = this.reading.add(job.passage);
      if (replaced) this.replaced(replaced);
    }
    return job.passage;
  }

  addTimestamps(job, { sentence, marks, estimates }) {
    const [first, last] = (sentence ?? []).map((place) => place + job.chapter.first);
    if (sentence && job.passage && job.passage.first !== null) this.close(job, first, sentence[2]);
    const passage = this.open(job, first);
    if (sentence) Object.assign(passage, { first, last, to: Math.max(last, passage.to) });
    const moved = ({ text, start, end, first, last, sentence }) => {
      const places = { first: first + job.chapter.first, last: last + job.chapter.first };
      return { text, start: start - job.began, end: end - job.began, ...places, sentence: job.first + sentence };
    };
    passage.time(marks.map(moved), estimates.map(moved));
  }

  addAudio(job, { pcm, pace, elapsed }) {
    const samples = new Int16Array(fromBase64(pcm).buffer);
    this.open(job).append(samples);
    job.samples += samples.length;
    this.seconds += samples.length / job.rate;
    this.elapsed += elapsed - job.elapsed;
    [job.elapsed, this.pace] = [elapsed, pace];
  }

  close(job, to, nextIndex) {
    this.reading.finish(job.passage, to, nextIndex);
    Object.assign(job, { passage: null, place: to });
    this.failures = 0;
  }

  finish(job, { nextStart, nextIndex, silence }) {
    const { chapter, passage } = job;
    const chapterFollows = nextStart === null && chapter.last < this.reading.length;
    passage.append(new Int16Array(chapterFollows ? Maker.CHAPTER_PAUSE * passage.rate : silence));
    this.close(job, nextStart === null ? chapter.last : chapter.first + nextStart, nextIndex);
    this.job = null;
  }
}
