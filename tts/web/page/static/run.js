// One reading, with what makes it and what plays it.
class Run {
  static MARGIN = 1.2; // on the length of the speech and on the time that making it takes, which are both estimates

  constructor(reading, place, voices, changed) {
    this.reading = reading;
    this.tape = new Tape(reading, place);
    this.stopped = true; // nothing is being made either, unlike in a pause
    const update = () => {
      this.advance();
      changed(this);
    };
    this.maker = new Maker(reading, voices, update, (passage) => this.tape.replace(passage));
  }

  get place() {
    return this.reading.placeOf(this.tape.position);
  }

  get chapter() {
    return this.reading.chapterAt(this.place);
  }

  get hasSpeech() {
    return this.reading.passages.some(({ first }) => first !== null);
  }

  // Whether audio is on its way, or would be but for the connection.
  get making() {
    return !this.stopped && Boolean(this.maker.job || this.maker.problem?.passes);
  }

  get state() {
    const { tape, maker } = this;
    if (tape.sounding) return "playing";
    if (tape.finished) return "done";
    if (maker.failed) return "failed";
    if (!tape.playing) return this.stopped ? "stopped" : "paused";
    if (maker.problem) return "reconnecting";
    if (maker.job?.line) return "queued";
    return tape.end !== null || (tape.wanted && tape.held) ? "buffering" : "waiting";
  }

  // Call this often.
  advance() {
    const { reading, tape, maker } = this;
    const pace = maker.pace && maker.pace < 1 && maker.pace;
    tape.reserve = 0;
    if (pace) {
      // What is still to come takes longer to make than to play, and the difference must be in hand first.
      const letters = reading.length - (maker.job?.first ?? reading.length);
      const made = maker.job?.passage ? maker.job.samples / maker.job.passage.rate : 0;
      const toCome = Math.max(Run.MARGIN * letters * reading.secondsPerLetter - made, 1);
      tape.reserve = toCome * (Run.MARGIN / pace - 1);
    }
    tape.expectsMore = !maker.failed;
    tape.schedule();
    if (tape.finished || (maker.failed && !tape.sounding && !tape.find())) tape.pause();
    if (!this.stopped) maker.keepAheadOf(tape.position);

    const seen = [tape.position.passage?.from, maker.job?.place].join();
    if (seen !== this.seen) reading.tidy(tape.position, maker.job?.passage);
    this.seen = seen;
  }

  play() {
    if (this.tape.finished) this.tape.seek({ place: 0 });
    this.resumeMaking(this.maker.whole);
    this.tape.play();
  }

  resumeMaking(whole) {
    this.stopped = false;
    this.maker.tryAgain();
    // A short text is made in full, so that it can be downloaded wherever its listener went.
    this.maker.whole = whole ?? (this.chapter.last - this.chapter.first <= this.maker.size ? this.chapter : null);
  }

  stop() {
    this.stopped = true;
    this.tape.pause();
    this.maker.stop();
    this.maker.whole = null;
    this.maker.tryAgain();
  }

  // The position some seconds from now. What is not made goes by its letters, in an unfinished passage too.
  positionIn(seconds) {
    const { reading } = this;
    const { secondsPerLetter } = reading;
    const lasts = (passage) => Math.max(passage.seconds, passage.complete ? 0 : (passage.to - passage.from) * secondsPerLetter);
    let { passage, offset, place } = this.tape.position;
    if (passage) seconds += offset / passage.rate;
    else if ((passage = reading.at(place))) seconds += (place - passage.from) * secondsPerLetter;
    for (place = passage?.from ?? place; seconds < 0 && (passage = reading.at(place - 1)); place = passage.from) {
      seconds += lasts(passage);
    }
    for (; seconds >= 0 && (passage = reading.at(place)); place = passage.to) {
      if (seconds < passage.seconds) return { passage, offset: Math.floor(seconds * passage.rate) };
      if (seconds < lasts(passage)) break;
      seconds -= lasts(passage);
    }
    return { place: Math.min(Math.max(place + Math.round(seconds / secondsPerLetter), 0), reading.length) };
  }
}
