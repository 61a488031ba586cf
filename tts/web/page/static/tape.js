// Holds one utterance's samples, and plays them with no gaps while more arrive.
class Tape {
  static LEAD = 0.1; // seconds of jitter buffer
  static MOST_HELD = 30; // seconds; a long text on a slow machine is then played in stretches
  static AHEAD = 10; // seconds that are handed to the browser at a time
  static PEAK_SECONDS = 0.02;
  static contexts = new Map();

  // One context for each rate. At another rate, each chunk would be resampled alone, and click at its ends.
  static context(rate) {
    if (!Tape.contexts.has(rate)) Tape.contexts.set(rate, new AudioContext({ sampleRate: rate }));
    return Tape.contexts.get(rate);
  }

  constructor(rate) {
    this.rate = rate;
    this.context = Tape.context(rate);
    this.chunks = []; // { start, samples }
    this.peaks = [];
    this.length = 0;
    this.underruns = 0;
    this.reserve = 0; // seconds to hold before playing, for a machine that is known to be slow
    this.complete = false;
    this.sources = new Set();
    this.play(0);
  }

  get seconds() {
    return this.length / this.rate;
  }

  // Seconds into the utterance that are being heard now.
  get position() {
    if (!this.playing || this.origin === null) return this.cursor / this.rate;
    const heard = this.context.currentTime * this.rate - this.origin;
    return Math.min(Math.max(heard, this.resumedAt), this.cursor) / this.rate;
  }

  get drained() {
    return this.sources.size === 0 && this.cursor === this.length;
  }

  get buffering() {
    return this.playing && !this.complete && this.sources.size === 0;
  }

  // Seconds to have in hand before playing starts, or starts again. Each underrun doubles it.
  get wanted() {
    return Math.min(Math.max(this.reserve, this.underruns && 2 ** this.underruns / 4), Tape.MOST_HELD);
  }

  get held() {
    return (this.length - this.cursor) / this.rate;
  }

  finish() {
    this.complete = true;
    this.schedule();
  }

  append(samples) {
    const block = Math.round(this.rate * Tape.PEAK_SECONDS);
    for (let i = 0; i < samples.length; i++) {
      const at = Math.floor((this.length + i) / block);
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(samples[i]) / 32768);
    }
    this.chunks.push({ start: this.length, samples });
    this.length += samples.length;
    this.schedule();
  }

  play(seconds) {
    this.stop();
    this.playing = true;
    this.cursor = Math.min(Math.round(seconds * this.rate), this.length); // the first sample not yet scheduled
    this.next = 0; // the chunk that holds it, or one before
    this.origin = null; // the context's sample at which ours is number 0; whole samples keep the seams exact
    this.context.resume();
    this.schedule();
  }

  stop() {
    this.cursor = Math.round((this.playing ? this.position : 0) * this.rate);
    this.playing = false;
    for (const source of this.sources) source.stop();
    this.sources.clear();
  }

  schedule() {
    for (; this.playing && this.next < this.chunks.length; this.next++) {
      const { start, samples } = this.chunks[this.next];
      if (start + samples.length <= this.cursor) continue;
      const now = this.context.currentTime * this.rate;
      if (this.origin === null || this.origin + this.cursor < now + 128) {
        if (this.origin !== null) this.underruns++;
        this.origin = null;
        if (!this.complete && this.held < this.wanted) return;
        this.origin = Math.ceil(now + Tape.LEAD * this.rate) - this.cursor;
        this.resumedAt = this.cursor;
      }
      if (this.origin + this.cursor > now + Tape.AHEAD * this.rate) return;
      this.start(samples.subarray(this.cursor - start));
    }
  }

  start(samples) {
    const buffer = this.context.createBuffer(1, samples.length, this.rate);
    const channel = buffer.getChannelData(0);
    for (let i = 0; i < samples.length; i++) channel[i] = samples[i] / 32768;
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    source.onended = () => this.sources.delete(source) && this.schedule();
    source.start((this.origin + this.cursor) / this.rate);
    this.sources.add(source);
    this.cursor += samples.length;
  }

  toWav() {
    const header = new DataView(new ArrayBuffer(44));
    [..."RIFF    WAVEfmt                     data"].forEach((letter, at) => header.setUint8(at, letter.charCodeAt(0)));
    const words = { 4: 36 + 2 * this.length, 16: 16, 20: 0x10001, 24: this.rate, 28: 2 * this.rate, 32: 0x100002, 40: 2 * this.length };
    for (const [at, value] of Object.entries(words)) header.setUint32(at, value, true); // mono, 16-bit PCM
    return new Blob([header, ...this.chunks.map((chunk) => chunk.samples)], { type: "audio/wav" });
  }
}
