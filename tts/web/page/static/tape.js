// Plays a reading from any position, with no gaps while more of it arrives.
class Tape {
  static LEAD = 0.1; // seconds of jitter buffer
  static CUT = 0.03; // seconds by which a pause is set ahead, so that it falls on a known sample
  static MOST_HELD = 30; // seconds; a long text on a slow machine is then played in stretches
  static AHEAD = 10; // seconds that are handed to the browser at a time
  static RATES = [22050, 24000]; // of our models
  static contexts = new Map();

  // One context for each rate. At another rate, each chunk would be resampled alone, and click at its ends.
  static context(rate) {
    if (!Tape.contexts.has(rate)) Tape.contexts.set(rate, new AudioContext({ sampleRate: rate }));
    return Tape.contexts.get(rate);
  }

  // A browser allows sound only from within a click or a key.
  static allowSound() {
    for (const rate of new Set([...Tape.RATES, ...Tape.contexts.keys()])) Tape.context(rate).resume();
  }

  constructor(reading, place) {
    this.reading = reading;
    this.cursor = { place }; // the first sample not yet scheduled
    this.end = null; // the context's sample at which it is due; whole samples keep the seams exact
    this.sources = []; // { node, passage, offset, place, at, length }
    this.playing = false;
    this.underruns = 0;
    this.reserve = 0; // seconds to hold before playing, for a machine that is known to be slow
    this.expectsMore = true;
  }

  get now() {
    return this.context.currentTime * this.context.sampleRate;
  }

  // What is being heard.
  get position() {
    return this.sources.length ? this.positionAt(Math.floor(this.now)) : this.cursor;
  }

  get sounding() {
    return this.sources.length > 0;
  }

  get finished() {
    return !this.sounding && this.cursor.place >= this.reading.length;
  }

  // Seconds to have in hand before playing starts, or starts again. Each underrun doubles it.
  get wanted() {
    return Math.min(Math.max(this.reserve, this.underruns && 2 ** this.underruns / 4), Tape.MOST_HELD);
  }

  positionAt(time) {
    const { passage, offset, place, at, length } = this.sources.findLast(({ at }) => at <= time) ?? this.sources[0];
    return time <= at ? { passage, offset, place } : { passage, offset: offset + Math.min(time - at, length) };
  }

  play() {
    this.playing = true;
    this.schedule();
  }

  pause() {
    this.playing = false;
    this.cut();
  }

  seek(position) {
    this.cut();
    this.cursor = position;
    this.schedule();
  }

  cut() {
    if (this.sounding) {
      const time = Math.ceil(this.now + Tape.CUT * this.context.sampleRate);
      this.cursor = this.positionAt(time);
      for (const { node } of this.sources.splice(0)) node.stop(time / this.context.sampleRate);
    }
    this.end = null;
  }

  // An unfinished passage is being made again, and is played from its start.
  replace(passage) {
    if (this.position.passage === passage) return this.seek({ place: passage.from });
    const from = this.sources.findIndex((source) => source.passage === passage);
    if (from >= 0) {
      this.end = this.sources[from].at;
      for (const { node } of this.sources.splice(from)) node.stop();
    }
    if (this.cursor.passage === passage) this.cursor = { place: passage.from };
  }

  // Whether there are samples at the cursor, which it moves to them.
  find() {
    for (;;) {
      if (!this.cursor.passage) {
        const passage = this.reading.at(this.cursor.place);
        const offset = passage?.offsetOf(this.cursor.place) ?? null;
        if (offset === null) return false;
        this.cursor = { ...this.cursor, passage, offset };
      }
      const { passage, offset } = this.cursor;
      if (offset < passage.length || !passage.complete) return offset < passage.length;
      this.cursor = { place: passage.to };
    }
  }

  schedule() {
    while (this.find() && this.playing) {
      const { passage, offset } = this.cursor;
      if (this.sounding && this.end > this.now + Tape.AHEAD * passage.rate) return;
      if (!passage.chunks) return void (passage.loading ?? passage.load().then(() => this.schedule()));
      this.context ??= Tape.context(passage.rate);
      if (this.end === null || this.end < this.now + 128) {
        if (this.end !== null) this.underruns++;
        this.end = null;
        if (this.expectsMore && this.reading.ahead(this.cursor, this.wanted).gap !== null && this.held < this.wanted) return;
        this.end = Math.ceil(this.now + Tape.LEAD * passage.rate);
      }
      this.start(passage, offset, passage.samplesFrom(offset));
    }
  }

  get held() {
    return this.reading.ahead(this.cursor, Tape.MOST_HELD).seconds;
  }

  start(passage, offset, samples) {
    const buffer = this.context.createBuffer(1, samples.length, passage.rate);
    const channel = buffer.getChannelData(0);
    for (let i = 0; i < samples.length; i++) channel[i] = samples[i] / 32768;
    const node = new AudioBufferSourceNode(this.context, { buffer });
    node.connect(this.context.destination);
    node.onended = () => {
      this.sources = this.sources.filter((source) => source.node !== node);
      this.schedule();
    };
    node.start(this.end / passage.rate);
    this.sources.push({ node, passage, offset, place: this.cursor.place, at: this.end, length: samples.length });
    this.end += samples.length;
    this.cursor = { passage, offset: offset + samples.length };
  }
}
