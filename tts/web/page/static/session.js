// One timeline, with the prefetcher that fills it and the scheduler that plays it.
class PlaybackSession {
  static SAFETY_FACTOR = 1.2; // The speech's duration and the time to generate it are both estimates.

  constructor(timeline, charIndex, voices, onChange) {
    this.timeline = timeline;
    this.scheduler = new PlaybackScheduler(timeline, charIndex);
    this.stopped = true; // A stopped session fetches nothing, but a paused one keeps prefetching.
    this.isUntouched = true; // It has not played or moved yet.
    this.previousTake = null; // This is the segment that a retake is replacing.
    const update = () => {
      this.update();
      onChange(this);
    };
    this.prefetcher = new Prefetcher(timeline, voices, update, (segment) => this.scheduler.replace(segment));
  }

  get charIndex() {
    return this.timeline.charIndexOf(this.scheduler.position);
  }

  get chapter() {
    return this.timeline.chapterAt(this.charIndex);
  }

  // The start of the current sentence. Where that is not known yet, this is the current character.
  get sentenceStart() {
    const { chapter, charIndex } = this;
    return Math.min(Math.max(this.timeline.segmentAt(charIndex)?.from ?? charIndex, chapter.first), chapter.last - 1);
  }

  get hasSpeech() {
    return this.timeline.segments.some(({ first }) => first !== null);
  }

  // Whether a request is in progress, or is about to be retried.
  get isFetching() {
    return !this.stopped && Boolean(this.prefetcher.job || this.prefetcher.error?.isRetryable);
  }

  get state() {
    const { scheduler, prefetcher } = this;
    if (scheduler.isAudible) return "playing";
    if (scheduler.finished) return "done";
    if (prefetcher.failed) return "failed";
    if (!scheduler.playing) return this.stopped ? "stopped" : "paused";
    if (prefetcher.error) return "reconnecting";
    if (prefetcher.job?.queuePosition) return "queued";
    return scheduler.end !== null || (scheduler.targetBufferSeconds && scheduler.bufferedSeconds) ? "buffering" : "waiting";
  }

  // If the rest takes longer to generate than to play, the difference must be buffered before playback starts.
  get prebufferSeconds() {
    const [{ length, secondsPerCharacter }, { job }] = [this.timeline, this.prefetcher];
    const pace = this.prefetcher.pace / PlaybackScheduler.speed;
    if (!pace || pace >= 1) return 0;
    const expected = PlaybackSession.SAFETY_FACTOR * (length - (job?.first ?? length)) * secondsPerCharacter;
    const generated = job?.segment ? job.samples / job.rate : 0;
    return Math.max(expected - generated, 1) * (PlaybackSession.SAFETY_FACTOR / pace - 1);
  }

  // Schedules buffered audio, requests more and evicts old audio. Call this after each event and on each frame.
  update() {
    const { timeline, scheduler, prefetcher } = this;
    if (prefetcher.failed) this.endRetake();
    scheduler.prebufferSeconds = this.prebufferSeconds;
    scheduler.expectsMore = !prefetcher.failed;
    scheduler.schedule();
    if (scheduler.finished || (prefetcher.failed && !scheduler.isAudible && !scheduler.resolveCursor())) scheduler.pause();
    if (!this.stopped) prefetcher.prefetchFrom(scheduler.position);

    const evictionKey = [scheduler.position.segment?.from, prefetcher.job?.charIndex].join();
    if (evictionKey !== this.evictionKey) timeline.evict(scheduler.position, prefetcher.job?.segment);
    this.evictionKey = evictionKey;
  }

  play() {
    if (this.scheduler.finished) this.scheduler.seek({ charIndex: 0 });
    this.resumeFetching(this.prefetcher.wholeChapter);
    this.scheduler.play();
  }

  resumeFetching(wholeChapter) {
    this.stopped = this.isUntouched = false;
    this.prefetcher.clearError();
    // A short text is fetched in full, so that it can be downloaded even if the visitor has skipped part of it.
    const isShort = this.chapter.last - this.chapter.first <= this.prefetcher.rangeCharacters;
    this.prefetcher.wholeChapter = wholeChapter ?? (isShort ? this.chapter : null);
  }

  stop() {
    this.stopped = true;
    this.scheduler.pause();
    this.prefetcher.stop();
    this.prefetcher.wholeChapter = null;
    this.prefetcher.clearError();
    this.endRetake();
  }

  // Sets aside the sentence at `charIndex`, so that it is generated again with other noise. Returns its start.
  retake(charIndex) {
    this.stop();
    const segment = this.timeline.segmentAt(charIndex);
    if (!segment) return charIndex;
    this.timeline.detach(segment);
    this.prefetcher.retakeAt = segment.from;
    this.previousTake = segment.complete ? segment : null;
    return segment.from;
  }

  // Puts the previous take back, unless its replacement is complete.
  endRetake() {
    const previous = this.previousTake;
    this.previousTake = this.prefetcher.retakeAt = null;
    if (!previous || this.timeline.segmentAt(previous.from)?.complete) return;
    const replaced = this.timeline.add(previous);
    if (replaced) this.scheduler.replace(replaced);
  }

  // Returns the position `seconds` from now, which may be negative. Text with no audio yet has an estimated duration.
  positionAfter(seconds) {
    const { timeline } = this;
    const { secondsPerCharacter } = timeline;
    const durationOf = ({ seconds, complete, from, to }) => Math.max(seconds, complete ? 0 : (to - from) * secondsPerCharacter);
    let { segment, offset, charIndex } = this.scheduler.position;
    if (segment) seconds += offset / segment.rate;
    else if ((segment = timeline.segmentAt(charIndex))) seconds += (charIndex - segment.from) * secondsPerCharacter;
    charIndex = segment?.from ?? charIndex;
    for (; seconds < 0 && (segment = timeline.segmentAt(charIndex - 1)); charIndex = segment.from) {
      seconds += durationOf(segment);
    }
    for (; seconds >= 0 && (segment = timeline.segmentAt(charIndex)); charIndex = segment.to) {
      if (seconds < segment.seconds) return { segment, offset: Math.floor(seconds * segment.rate) };
      if (seconds < durationOf(segment)) break;
      seconds -= durationOf(segment);
    }
    return { charIndex: Math.min(Math.max(charIndex + Math.round(seconds / secondsPerCharacter), 0), timeline.length) };
  }
}
