// Changes the speed of a stream without changing its pitch, by waveform similarity overlap-add (WSOLA).
// It holds back about 50 ms of its input, which at the end of speech is silence.
class TimeStretcher {
  static HOP_SECONDS = 0.02;
  static SEARCH_SECONDS = 0.008; // Each way. Together they span the period of a low voice.

  constructor(rate, speed) {
    this.hop = Math.round(TimeStretcher.HOP_SECONDS * rate);
    this.search = Math.round(TimeStretcher.SEARCH_SECONDS * rate);
    this.speed = speed;
    this.input = new Int16Array(0);
    this.continuation = 0; // The last output would naturally continue from here.
    this.target = 0; // At exactly this speed, the next output would start here.
  }

  // Returns the output that is ready.
  push(samples) {
    const { hop, search } = this;
    const [input, output] = [new Int16Array(this.input.length + samples.length), []];
    input.set(this.input);
    input.set(samples, this.input.length);
    while (Math.max(this.target + search + 1, this.continuation) + hop <= input.length) {
      const start = this.mostSimilarStart(input);
      for (let i = 0; i < hop; i++) output.push(input[this.continuation + i] * (1 - i / hop) + input[start + i] * (i / hop));
      this.continuation = start + hop;
      this.target += hop * this.speed;
    }
    const used = Math.max(0, Math.min(this.continuation, Math.floor(this.target) - search));
    Object.assign(this, { input: input.subarray(used), continuation: this.continuation - used, target: this.target - used });
    return output;
  }

  // Returns the position near the target that has the highest normalized correlation with the continuation.
  mostSimilarStart(input) {
    const target = Math.round(this.target);
    let [best, bestScore] = [target, 0];
    for (let start = Math.max(0, target - this.search); start <= target + this.search; start++) {
      let [product, energy] = [0, 1];
      for (let i = 0; i < this.hop; i += 3) {
        product += input[start + i] * input[this.continuation + i];
        energy += input[start + i] ** 2;
      }
      if (product / Math.sqrt(energy) > bestScore) [best, bestScore] = [start, product / Math.sqrt(energy)];
    }
    return best;
  }
}
