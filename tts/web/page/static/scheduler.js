// Plays a reading from any position, with no gaps while more of it arrives.
class PlaybackScheduler {
  static JITTER_BUFFER_SECONDS = 0.1; // seconds of jitter buffer
  static STOP_DELAY_SECONDS = 0.03; // seconds by which a pause is set ahead, so that it falls on a known sample
  static MAX_BUFFER_SECONDS = 30; // seconds; a long text on a slow machine is then played in stretches
  static SCHEDULE_AHEAD_SECONDS = 10; // seconds that are handed to the browser at a time
  static MODEL_RATES = [22050, 24000]; // of our models
  static contexts = new Map();

  // One context for each rate. At another rate, each chunk would be resampled alone, and click at its ends.
  static context(rate) {
    if (!PlaybackScheduler.contexts.has(rate)) PlaybackScheduler.contexts.set(rate, new AudioContext({ sampleRate: rate }));
    return PlaybackScheduler.contexts.get(rate);
  }

  // A browser allows sound only from within a click or a key.
  static unlockAudio() {
    for (const rate of new Set([...PlaybackScheduler.MODEL_RATES, ...PlaybackScheduler.contexts.keys()])) PlaybackScheduler.context(rate).resume();
  }

  constructor(timeline, charIndex) {
    this.timeline = timeline;
    this.cursor = { charIndex }; // the first sample not yet scheduled
    this.end = null; // the context's sample at which it is due; whole samples keep the seams exact
    this.sources = []; // { node, passage, offset, place, at, length }
    this.playing = false;
    this.underruns = 0;
    this.prebufferSeconds = 0; // seconds to hold before playing, for a machine that is known to be slow
    this.expectsMore = true;
  }

  get now() {
    return this.context.currentTime * this.context.sampleRate;
  }

  // What is being heard.
  get position() {
    return this.sources.length ? this.positionAt(Math.floor(this.now)) : this.cursor;
  }

  get isAudible() {
    return this.sources.length > 0;
  }

  get finished() {
    return !this.isAudible && this.cursor.charIndex >= this.timeline.length;
  }

  // Seconds to have in hand before playing starts, or starts again. Each underrun doubles it.
  get targetBufferSeconds() {
    return Math.min(Math.max(this.prebufferSeconds, this.underruns && 2 ** this.underruns / 4), PlaybackScheduler.MAX_BUFFER_SECONDS);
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

  // An unfinished passage is being made again, and is played from its start.
  replace(segment) {
    if (this.position.segment === segment) return this.seek({ charIndex: segment.from });
    const from = this.sources.findIndex((source) => source.segment === segment);
    if (from >= 0) {
      this.end = this.sources[from].at;
      for (const { node } of this.sources.splice(from)) node.stop();
    }
    if (this.cursor.segment === segment) this.cursor = { charIndex: segment.from };
  }

  // Whether there are samples at the cursor, which it moves to them.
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
      this.context ??= PlaybackScheduler.context(segment.rate);
      if (this.end === null || this.end < this.now + 128) {
        if (this.end !== null) this.underruns++;
        this.end = null;
        if (this.expectsMore && this.timeline.bufferedFrom(this.cursor, this.targetBufferSeconds).gap !== null && this.bufferedSeconds < this.targetBufferSeconds) return;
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
