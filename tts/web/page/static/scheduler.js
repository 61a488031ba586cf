// Plays a timeline from any position with Web Audio. Playback is gapless while more audio is still arriving.
class PlaybackScheduler {
  static JITTER_BUFFER_SECONDS = 0.1;
  static STOP_DELAY_SECONDS = 0.03; // A pause is scheduled this far ahead, so that it falls on a known sample.
  static MAX_BUFFER_SECONDS = 30; // This limits the wait to start. On a slow server, a longer text then underruns.
  static SCHEDULE_AHEAD_SECONDS = 10;
  static MODEL_RATES = [16000, 22050, 24000];
  static contexts = new Map();

  // Each sample rate has its own context. Otherwise each chunk would be resampled separately, and click at its ends.
  static context(rate) {
    if (!this.contexts.has(rate)) this.contexts.set(rate, new AudioContext({ sampleRate: rate }));
    return this.contexts.get(rate);
  }

  // Call this from a click or key handler, because a browser starts audio only after a user gesture.
  static unlockAudio() {
    for (const rate of new Set([...this.MODEL_RATES, ...this.contexts.keys()])) this.context(rate).resume();
  }

  constructor(timeline, charIndex) {
    this.timeline = timeline;
    this.cursor = { charIndex }; // This is the position of the first sample that is not yet scheduled.
    this.end = null; // The cursor's playback time. It counts whole samples of the AudioContext, so joins are exact.
    this.sources = []; // Each is { node, segment, offset, charIndex, at, length }.
    this.playing = false;
    this.underruns = 0;
    this.prebufferSeconds = 0; // The session raises this if generation is slower than playback.
    this.expectsMore = true;
  }

  get now() {
    return this.context.currentTime * this.context.sampleRate;
  }

  // The position that is being played.
  get position() {
    return this.sources.length ? this.positionAt(Math.floor(this.now)) : this.cursor;
  }

  get isAudible() {
    return this.sources.length > 0;
  }

  get finished() {
    return !this.isAudible && this.cursor.charIndex >= this.timeline.length;
  }

  // The audio to buffer before playback starts or resumes. Each underrun doubles it.
  get targetBufferSeconds() {
    const backoff = this.underruns && 2 ** this.underruns / 4;
    return Math.min(Math.max(this.prebufferSeconds, backoff), PlaybackScheduler.MAX_BUFFER_SECONDS);
  }

  positionAt(time) {
    const { segment, offset, charIndex, at, length } = this.sources.findLast(({ at }) => at <= time) ?? this.sources[0];
    return time <= at ? { segment, offset, charIndex } : { segment, offset: offset + Math.min(time - at, length) };
  }

  play() {
    this.playing = true;
    this.schedule();
  }

  pause() {
    this.playing = false;
    this.cancelScheduled();
  }

  seek(position) {
    this.cancelScheduled();
    this.cursor = position;
    this.schedule();
  }

  cancelScheduled() {
    if (this.isAudible) {
      const time = Math.ceil(this.now + PlaybackScheduler.STOP_DELAY_SECONDS * this.context.sampleRate);
      this.cursor = this.positionAt(time);
      for (const { node } of this.sources.splice(0)) node.stop(time / this.context.sampleRate);
    }
    this.end = null;
  }

  // Unschedules an incomplete segment that is being generated again. Its replacement plays from the start.
  replace(segment) {
    if (this.position.segment === segment) return this.seek({ charIndex: segment.from });
    const from = this.sources.findIndex((source) => source.segment === segment);
    if (from >= 0) {
      this.end = this.sources[from].at;
      for (const { node } of this.sources.splice(from)) node.stop();
    }
    if (this.cursor.segment === segment) this.cursor = { charIndex: segment.from };
  }

  // Resolves the cursor to a segment and an offset, and returns whether there are samples to play there.
  resolveCursor() {
    for (;;) {
      if (!this.cursor.segment) {
        const segment = this.timeline.segmentAt(this.cursor.charIndex);
        const offset = segment?.offsetOf(this.cursor.charIndex) ?? null;
        if (offset === null) return false;
        this.cursor = { ...this.cursor, segment, offset };
      }
      const { segment, offset } = this.cursor;
      if (offset < segment.length || !segment.complete) return offset < segment.length;
      this.cursor = { charIndex: segment.to };
    }
  }

  schedule() {
    while (this.resolveCursor() && this.playing) {
      const { segment, offset } = this.cursor;
      if (this.isAudible && this.end > this.now + PlaybackScheduler.SCHEDULE_AHEAD_SECONDS * segment.rate) return;
      if (!segment.chunks) return void (segment.loading ?? segment.load().then(() => this.schedule()));
      // A user's own voice can have a rate that `unlockAudio` does not know.
      if (!this.context) (this.context = PlaybackScheduler.context(segment.rate)).resume();
      // Web Audio renders 128 samples at a time, so audio that is due sooner than that is already late.
      if (this.end === null || this.end < this.now + 128) {
        if (this.end !== null) this.underruns++;
        this.end = null;
        const target = this.targetBufferSeconds;
        const { gap, seconds } = this.timeline.bufferedFrom(this.cursor, target);
        if (this.expectsMore && gap !== null && seconds < target) return;
        this.end = Math.ceil(this.now + PlaybackScheduler.JITTER_BUFFER_SECONDS * segment.rate);
      }
      this.start(segment, offset, segment.samplesFrom(offset));
    }
  }

  get bufferedSeconds() {
    return this.timeline.bufferedFrom(this.cursor, PlaybackScheduler.MAX_BUFFER_SECONDS).seconds;
  }

  start(segment, offset, samples) {
    const buffer = this.context.createBuffer(1, samples.length, segment.rate);
    const channel = buffer.getChannelData(0);
    for (let i = 0; i < samples.length; i++) channel[i] = samples[i] / 32768;
    const node = new AudioBufferSourceNode(this.context, { buffer });
    node.connect(this.context.destination);
    node.onended = () => {
      this.sources = this.sources.filter((source) => source.node !== node);
      this.schedule();
    };
    node.start(this.end / segment.rate);
    this.sources.push({ node, segment, offset, charIndex: this.cursor.charIndex, at: this.end, length: samples.length });
    this.end += samples.length;
    this.cursor = { segment, offset: offset + samples.length };
  }
}
