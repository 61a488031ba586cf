// One reading, with what makes it and what plays it.
class PlaybackSession {
  static SAFETY_FACTOR = 1.2; // on the length of the speech and on the time that making it takes, which are both estimates

  constructor(timeline, charIndex, voices, onChange) {
    this.timeline = timeline;
    this.scheduler = new PlaybackScheduler(timeline, charIndex);
    this.stopped = true; // nothing is being made either, unlike in a pause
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

  get hasSpeech() {
    return this.timeline.segments.some(({ first }) => first !== null);
  }

  // Whether audio is on its way, or would be but for the connection.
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

  // Call this often.
  update() {
    const { timeline, scheduler, prefetcher } = this;
    const pace = prefetcher.pace && prefetcher.pace < 1 && prefetcher.pace;
    scheduler.prebufferSeconds = 0;
    if (pace) {
      // What is still to come takes longer to make than to play, and the difference must be in hand first.
      const characters = timeline.length - (prefetcher.job?.first ?? timeline.length);
      const generated = prefetcher.job?.segment ? prefetcher.job.samples / prefetcher.job.segment.rate : 0;
      const remainingSeconds = Math.max(PlaybackSession.SAFETY_FACTOR * characters * timeline.secondsPerCharacter - generated, 1);
      scheduler.prebufferSeconds = remainingSeconds * (PlaybackSession.SAFETY_FACTOR / pace - 1);
    }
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
    this.stopped = false;
    this.prefetcher.clearError();
    // A short text is made in full, so that it can be downloaded wherever its listener went.
    this.prefetcher.wholeChapter = wholeChapter ?? (this.chapter.last - this.chapter.first <= this.prefetcher.rangeCharacters ? this.chapter : null);
  }

  stop() {
    this.stopped = true;
    this.scheduler.pause();
    this.prefetcher.stop();
    this.prefetcher.wholeChapter = null;
    this.prefetcher.clearError();
  }

  // The position some seconds from now. What is not made goes by its letters, in an unfinished passage too.
  positionAfter(seconds) {
    const { timeline } = this;
    const { secondsPerCharacter } = timeline;
    const durationOf = (segment) => Math.max(segment.seconds, segment.complete ? 0 : (segment.to - segment.from) * secondsPerCharacter);
    let { segment, offset, charIndex } = this.scheduler.position;
    if (segment) seconds += offset / segment.rate;
    else if ((segment = timeline.segmentAt(charIndex))) seconds += (charIndex - segment.from) * secondsPerCharacter;
    for (charIndex = segment?.from ?? charIndex; seconds < 0 && (segment = timeline.segmentAt(charIndex - 1)); charIndex = segment.from) {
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
