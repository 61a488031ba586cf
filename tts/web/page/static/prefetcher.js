// Requests a timeline's audio ahead of playback, one text range at a time. Between ranges, the server holds no state.
class Prefetcher {
  static RANGE_SECONDS = 180;
  static LOW_WATER_SECONDS = 120; // The next range is requested when less audio than this is buffered.
  static NEARBY_CHARACTERS = 300; // For missing audio this close ahead, keep the current request instead of restarting.
  static RETRY_MS = [300, 1000, 2000, 4000];
  static CHAPTER_PAUSE_SECONDS = 1;

  // `onChange` is called after each update. `onReplace` receives an incomplete segment that is being generated again.
  constructor(timeline, voices, onChange, onReplace) {
    Object.assign(this, { timeline, voices, onChange, onReplace });
    this.job = null; // This is the state of the request in progress.
    this.wholeChapter = null; // This chapter is fetched in full, wherever playback is.
    this.retakeAt = null; // The sentence that starts here must not get its usual noise again.
    this.error = null;
    this.failures = this.retryAt = 0;
    this.notices = new Set();
    this.seconds = this.elapsed = 0; // These are the seconds of audio received, and the time taken to generate them.
  }

  get rangeCharacters() {
    return Math.ceil(Prefetcher.RANGE_SECONDS / this.timeline.secondsPerCharacter);
  }

  get failed() {
    return Boolean(this.error && !this.error.isRetryable);
  }

  prefetchFrom(position) {
    if (this.failed || performance.now() < this.retryAt) return;
    const { gap } = this.timeline.bufferedFrom(position, Prefetcher.LOW_WATER_SECONDS);
    if (this.job) {
      const { charIndex, last, segment } = this.job;
      const reach = Math.min(charIndex + Prefetcher.NEARBY_CHARACTERS, last);
      if (gap === null || (gap >= (segment?.from ?? charIndex) && gap < reach)) return;
      this.stop();
    }
    const first = gap ?? (this.wholeChapter && this.timeline.firstGapIn(this.wholeChapter));
    if (first === null) this.wholeChapter = this.error = null;
    else this.fetchRange(first);
  }

  stop() {
    this.job?.controller.abort();
    this.job = null;
  }

  clearError() {
    Object.assign(this, { error: null, failures: 0, retryAt: 0 });
  }

  async fetchRange(first) {
    const { timeline } = this;
    const chapter = timeline.chapterAt(first);
    const nextGenerated = timeline.segments[timeline.countBefore(first + 1)]?.from ?? Infinity;
    const last = Math.min(first + this.rangeCharacters, chapter.last, nextGenerated);
    const job = { chapter, first, last, charIndex: first, samples: 0, elapsed: 0, controller: new AbortController() };
    this.job = job;
    const before = first > chapter.first ? timeline.segmentAt(first - 1) : null;
    const usualIndex = before?.complete ? before.nextIndex : null; // The noise depends on this index.
    const index = first === this.retakeAt ? 1 + Math.floor(Math.random() * 2 ** 30) : usualIndex;
    const range = { first: first - chapter.first, last: last - chapter.first, index };
    try {
      await this.voices.withVoice(timeline.options.voice, async (voice) => {
        const request = { ...timeline.options, voice, text: chapter.text };
        for await (const event of Server.events("speak", { request, ...range }, job.controller)) {
          if (this.job !== job) return;
          this.receive(job, event);
        }
      });
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      if (this.job !== job) return;
      Object.assign(this, { error, job: null });
      this.retryAt = performance.now() + (Prefetcher.RETRY_MS[this.failures++] ?? Prefetcher.RETRY_MS.at(-1));
      this.onChange();
    }
  }

  // Applies one event from `speech.py`. Timestamps come just before the audio that they describe.
  receive(job, event) {
    job.queuePosition = event.position ?? 0;
    this.error = null;
    if (event.type === "started") [job.rate, this.status, this.timeline.options.seed] = [event.rate, event.status, event.seed];
    if (event.type === "notice") this.notices.add(event.notice);
    if (event.type === "timestamps") this.addTimestamps(job, event);
    if (event.type === "audio") this.addAudio(job, event);
    if (event.type === "done") this.finish(job, event);
    if (["queued", "audio", "done"].includes(event.type)) this.onChange();
  }

  // Returns the segment that is being received, and creates it if there is none.
  openSegment(job, first = Infinity) {
    if (!job.segment) {
      job.segment = new Segment({ from: Math.min(job.charIndex, first), to: job.charIndex + 1, rate: job.rate });
      job.startedAt = job.samples / job.rate;
      const replaced = this.timeline.add(job.segment);
      if (replaced) this.onReplace(replaced);
    }
    return job.segment;
  }

  // `sentence` is [first, last, the server's segment index], and is present only at the start of a sentence.
  addTimestamps(job, { sentence, marks, estimates }) {
    const [first, last] = (sentence ?? []).map((charIndex) => charIndex + job.chapter.first);
    if (sentence && job.segment && job.segment.first !== null) this.closeSegment(job, first, sentence[2]);
    const segment = this.openSegment(job, first);
    if (sentence) Object.assign(segment, { first, last, to: Math.max(last, segment.to) });
    const toSegmentMark = ({ text, start, end, first, last, sentence }) => {
      const range = { first: first + job.chapter.first, last: last + job.chapter.first };
      return { text, start: start - job.startedAt, end: end - job.startedAt, ...range, sentence: job.first + sentence };
    };
    segment.addTimestamps(marks.map(toSegmentMark), estimates.map(toSegmentMark));
  }

  addAudio(job, { pcm, pace, elapsed }) {
    const samples = new Int16Array(fromBase64(pcm).buffer);
    this.openSegment(job).append(samples);
    job.samples += samples.length;
    this.seconds += samples.length / job.rate;
    this.elapsed += elapsed - job.elapsed;
    [job.elapsed, this.pace] = [elapsed, pace];
  }

  closeSegment(job, to, nextIndex) {
    this.timeline.finish(job.segment, to, nextIndex);
    Object.assign(job, { segment: null, charIndex: to });
    this.failures = 0;
  }

  finish(job, { nextStart, nextIndex, silence }) {
    const { chapter, segment } = job;
    const chapterFollows = nextStart === null && chapter.last < this.timeline.length;
    segment.append(new Int16Array(chapterFollows ? Prefetcher.CHAPTER_PAUSE_SECONDS * segment.rate : silence));
    this.closeSegment(job, nextStart === null ? chapter.last : chapter.first + nextStart, nextIndex);
    this.job = null;
  }
}
