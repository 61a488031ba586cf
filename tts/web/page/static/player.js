// What a listener can do. A new run takes the place of the last only once it has speech, so a refusal loses nothing.
class Player {
  static FRAME_MS = 40; // drawing more often would take cores from a server on the same machine
  static SLOW_FRAME_MS = 250; // while nothing is heard, and for the figures
  static AGAIN_SECONDS = 1.5; // into a sentence or a chapter, after which "back" goes to its own start

  // `speakAnew` is what Play does with nothing to play. `onDraw` holds functions that get the player.
  constructor(voices, speakAnew) {
    Object.assign(this, { voices, speakAnew, run: null, next: null, refused: null, onDraw: [] });
    this.view = new View();
    this.script = new Script(part("script"), (place) => this.go({ place }, true));
    new Downloads(() => this.run);

    const clicks = {
      play: () => this.toggle(),
      start: () => this.stepChapter(-1),
      next: () => this.stepChapter(1),
      back: () => this.stepSentence(-1),
      forward: () => this.stepSentence(1),
      rest: () => this.makeRest(),
      wave: ({ offsetX }) => this.go(this.view.bars[Math.floor(offsetX / View.BAR)], true),
    };
    for (const [name, act] of Object.entries(clicks)) part(name).addEventListener("click", act);
    const seek = part("seek");
    seek.addEventListener("input", () => ((this.view.dragging = true), this.script.follow(), this.draw()));
    seek.addEventListener("change", () => ((this.view.dragging = false), this.goToShare(seek.value / seek.max)));
    seek.addEventListener("pointerup", () => setTimeout(() => (this.view.dragging = false))); // if it was put back
    new ResizeObserver(() => this.draw()).observe(part("wave"));
  }

  get active() {
    return this.next ?? this.run;
  }

  async restore() {
    const reading = await Reading.restore();
    if (!reading || this.run) return;
    const { id, place } = Store.noted("place") ?? {};
    this.run = this.runOf(reading, id === reading.id && place < reading.length ? place : 0);
    this.draw();
  }

  runOf(reading, place) {
    return new Run(reading, place, this.voices, (run) => this.settle(run));
  }

  speak(reading, place = 0) {
    this.stop();
    this.next = Object.assign(this.runOf(reading, place), { clicked: performance.now() });
    if (reading.length) this.play();
    else this.refuse("The text is blank. Give some words to speak.");
    this.reveal();
  }

  // Brings the player on screen, and gives it the keys.
  reveal() {
    part("player").focus({ preventScroll: true });
    const { top } = part("player").getBoundingClientRect();
    if (top < 0 || part("script").getBoundingClientRect().bottom > innerHeight) part("player").scrollIntoView();
  }

  settle(run) {
    if (run.maker.failed) this.voices.refresh(); // the server may have other voices now
    if (run === this.next && run.hasSpeech) {
      [this.run, this.next] = [run, null];
      run.reading.save();
      tell(part("saving"));
      this.draw();
    } else if (run === this.next && run.maker.failed) this.refuse(run.maker.problem.message);
    else if (run === this.next && !run.making) this.refuse("There is nothing to say in this text. Give some words to speak.");
    else if (!run.making || run.state !== this.view.shown) this.draw();
  }

  refuse(message) {
    this.stop();
    this.refused = message;
    this.draw();
  }

  play() {
    if (!this.active) return this.speakAnew();
    Tape.allowSound();
    this.refused = null;
    this.active.play();
    this.draw();
  }

  pause() {
    this.active?.tape.pause();
    this.draw();
  }

  toggle() {
    if (this.active?.tape.playing) this.pause();
    else this.play();
  }

  stop() {
    this.next?.stop();
    this.run?.stop();
    this.next = this.refused = null;
    this.draw();
  }

  makeRest() {
    if (this.next) return;
    this.run.resumeMaking(this.run.chapter);
    this.draw();
  }

  go(position, thenPlay = false) {
    if (!this.run || !position) return;
    if (this.next) this.stop();
    const ended = this.run.tape.finished;
    this.run.tape.seek(position);
    this.run.maker.tryAgain();
    this.script.follow();
    if ((thenPlay || ended) && !this.run.tape.finished) this.play();
    this.draw();
  }

  goToShare(share) {
    if (!this.run) return;
    const { first, last } = this.run.chapter;
    this.go({ place: share < 1 ? this.script.start("word", first + Math.floor(share * (last - first))) : last });
  }

  skip(seconds) {
    this.go(this.run?.positionIn(seconds));
  }

  stepWord(step) {
    if (!this.run) return;
    const { first = this.run.place, last = first } = this.wordsAt(this.run.tape.position, true);
    this.go({ place: step > 0 ? this.script.after("word", last - 1) : this.script.start("word", Math.max(first - 1, 0)) });
  }

  stepSentence(step) {
    if (!this.run) return;
    const { reading, place, tape } = this.run;
    const startOf = (place) => reading.at(place)?.from ?? this.script.start("sentence", place);
    if (step > 0) return this.go({ place: reading.at(place)?.complete ? reading.at(place).to : this.script.after("sentence", place) });
    const { passage, offset } = tape.position;
    const again = passage ? offset / passage.rate > Player.AGAIN_SECONDS : place > startOf(place);
    this.go({ place: again ? startOf(place) : startOf(Math.max(startOf(place) - 1, 0)) });
  }

  stepChapter(step) {
    if (!this.run) return;
    const { reading, chapter, tape } = this.run;
    const again = step < 0 && reading.timing(chapter, tape.position).before > 2 * Player.AGAIN_SECONDS;
    const wanted = reading.chapters[Math.max(reading.chapters.indexOf(chapter) + (again ? 0 : step), 0)];
    if (wanted) this.go({ place: wanted.first });
  }

  draw(isRoutine = false) {
    clearTimeout(this.frame);
    const { active, run, view, script } = this;
    active?.advance();
    const isHeard = active?.tape.sounding;
    const wait = isHeard ? Player.FRAME_MS : Player.SLOW_FRAME_MS;
    if (active?.tape.playing || active?.making) this.frame = setTimeout(() => this.draw(true), wait);
    view.state(active, this.refused);
    view.wave(run?.reading, run?.tape.position);
    if (run) {
      const { reading, tape, chapter } = run;
      const position = view.dragging ? { place: chapter.first + Number(part("seek").value) } : tape.position;
      if (run.clicked && !run.firstSound && tape.sounding && tape.now >= tape.sources[0].at) {
        run.firstSound = performance.now() - run.clicked - (1000 * (tape.now - tape.sources[0].at)) / tape.context.sampleRate;
      }
      if (!(isRoutine && isHeard && performance.now() < this.figuresAt + Player.SLOW_FRAME_MS)) {
        this.figuresAt = performance.now();
        view.figures(run);
        view.progress(run, chapter, position);
      }
      script.show(chapter, Boolean(reading.book));
      const { first, last } = this.wordsAt(position);
      script.highlight(first, last);
      if (run.place !== this.noted) Store.note("place", { id: reading.id, place: (this.noted = run.place) });
    }
    for (const follow of this.onDraw) follow(this);
  }

  // What is timed as one, such as "7:05", is one word. A clause without spaces is cut into words if `finely`.
  wordsAt(position, finely = false) {
    const { passage, offset, place } = position;
    const timed = place === undefined ? passage.heardAt(offset) : passage?.words.find(({ last }) => last > place);
    const word = passage?.words.find(({ first }) => first === timed?.first);
    if (timed && !(word && Passage.isPhrase(word) && (finely || place !== undefined))) return timed;
    const at = this.run.reading.placeOf(position);
    if (this.found?.at !== at || this.found.chapter !== this.script.chapter) {
      const [first, last] = this.script.spans("word", at).find(([, last]) => last > at) ?? [];
      this.found = { at, first, last, chapter: this.script.chapter };
    }
    return this.found;
  }
}
