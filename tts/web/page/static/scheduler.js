// Plays a timeline from any position with Web Audio. Playback is gapless while more audio is still arriving.
class PlaybackScheduler {
  static JITTER_BUFFER_SECONDS = 0.1;
  static STOP_DELAY_SECONDS = 0.03; // A pause is scheduled this far ahead, so that it falls on a known sample.
  static MAX_BUFFER_SECONDS = 30; // This limits the wait to start. On a slow server, a longer text then underruns.
  static SCHEDULE_AHEAD_SECONDS = 10;
  static MODEL_RATES = [16000, 22050, 24000];
  static contexts = new Map();
  static gains = new Map(); // Each context plays through one of these.
  static volume = 1;
  static speed = 1;

  // Each sample rate has its own context. Otherwise each chunk would be resampled separately, and click at its ends.
  static context(rate) {
    if (!this.contexts.has(rate)) {
      const context = new AudioContext({ sampleRate: rate });
      this.contexts.set(rate, context);
      this.gains.set(rate, new GainNode(context, { gain: this.volume })).get(rate).connect(context.destination);
    }
    return this.contexts.get(rate);
  }

  static setVolume(volume) {
    this.volume = volume;
    for (const { gain } of this.gains.values()) gain.value = volume;
  }

  // Returns a node that plays 16-bit samples once it is started.
  static createSource(samples, rate) {
    const context = this.context(rate);
    if (context.state === "suspended") context.resume(); // A user's own voice can have a rate that `unlockAudio` does not know.
    const buffer = context.createBuffer(1, samples.length, rate);
    const channel = buffer.getChannelData(0);
    for (let i = 0; i < samples.length; i++) channel[i] = samples[i] / 32768;
    const node = new AudioBufferSourceNode(context, { buffer });
    node.connect(this.gains.get(rate));
    return node;
  }

  // Call this from a click or key handler, because a browser starts audio only after a user gesture.
  static unlockAudio() {
    for (const rate of new Set([...this.MODEL_RATES, ...this.contexts.keys()])) this.context(rate).resume();
  }

  constructor(timeline, charIndex) {
    this.timeline = timeline;
    this.cursor = { charIndex }; // This is the position of the first sample that is not yet scheduled.
    this.end = null; // The cursor's playback time. It counts whole samples of the AudioContext, so joins are exact.
    this.sources = []; // Each is { node, segment, offset, charIndex, at, length, speed }. `length` counts the segment's samples.
    this.stretcher = null;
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
    const { segment, offset, charIndex, at, length, speed } = this.sources.findLast(({ at }) => at <= time) ?? this.sources[0];
    return time <= at ? { segment, offset, charIndex } : { segment, offset: offset + Math.min(Math.round((time - at) * speed), length) };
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
    this.end = this.stretcher = null;
  }

  // Unschedules an incomplete segment that is being generated again. Its replacement plays from the start.
  replace(segment) {
    if (this.position.segment === segment) return this.seek({ charIndex: segment.from });
    const from = this.sources.findIndex((source) => source.segment === segment);
    if (from >= 0) {
      Object.assign(this, { end: this.sources[from].at, stretcher: null });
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
      this.context ??= PlaybackScheduler.context(segment.rate);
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
    const [{ speed }, { charIndex }] = [PlaybackScheduler, this.cursor];
    const output = speed === 1 ? samples : (this.stretcher ??= new TimeStretcher(segment.rate, speed)).push(samples);
    this.cursor = { segment, offset: offset + samples.length };
    if (!output.length) return;
    const node = PlaybackScheduler.createSource(output, segment.rate);
    node.onended = () => {
      this.sources = this.sources.filter((source) => source.node !== node);
      this.schedule();
    };
    node.start(this.end / segment.rate);
    this.sources.push({ node, segment, offset, charIndex, at: this.end, length: samples.length, speed });
    this.end += output.length;
  }
}
