// The playback controls. A new session is `pending` until it has speech, so a refused request keeps the last speech.
class Player {
  static FRAME_MS = 40; // A higher frame rate would take CPU time from a server on the same computer.
  static SLOW_FRAME_MS = 250; // This applies while no audio is playing, and always to the statistics.
  static RESTART_SECONDS = 1.5; // After this much of a sentence, "back" restarts it. A chapter gets twice as long.

  // Play calls `speakForm` if there is no session. The functions in `onDraw` receive the player after each frame, and
  // those in `onSpeech` receive each new timeline once it has speech.
  constructor(voices, speakForm) {
    Object.assign(this, { voices, speakForm, session: null, pending: null, refusal: null, onDraw: [], onSpeech: [] });
    this.clickedWord = null; // Fix and Retake apply to this word, until the visitor moves in another way.
    this.currentWord = null;
    this.view = new PlayerView();
    this.textView = new TextView(byClass("script"), (charIndex, isMenu) => this.clickWord(charIndex, isMenu));
    new Downloads(this);

    const clicks = {
      play: () => this.toggle(),
      start: () => this.stepChapter(-1),
      next: () => this.stepChapter(1),
      back: () => this.stepSentence(-1),
      forward: () => this.stepSentence(1),
      rest: () => this.fetchRest(),
      wave: ({ offsetX }) => this.seek(this.view.bars[Math.floor(offsetX / PlayerView.BAR_PIXELS)], true),
    };
    for (const [name, action] of Object.entries(clicks)) byClass(name).addEventListener("click", action);
    byId("retake").addEventListener("click", () => this.retake());
    // After a mouse click, Space must pause, and not press that button again. A key press has a `detail` of 0.
    for (const area of [byClass("player"), byId("stop")]) {
      area.addEventListener("click", ({ target, detail }) => detail && target.closest("button:not(#fix)") && this.focus());
    }
    for (const id of ["volume", "playback_speed"]) byId(id).addEventListener("input", () => this.applyPlaybackSettings());
    this.applyPlaybackSettings();
    const seek = byClass("seek");
    seek.addEventListener("input", () => ((this.view.dragging = true), this.textView.resumeAutoScroll(), this.draw()));
    seek.addEventListener("change", () => ((this.view.dragging = false), this.seekToFraction(seek.value / seek.max)));
    // If the thumb ends where it started, there is no `change` event.
    seek.addEventListener("pointerup", () => setTimeout(() => (this.view.dragging = false)));
    new ResizeObserver(() => this.draw()).observe(byClass("wave"));
  }

  get active() {
    return this.pending ?? this.session;
  }

  get chosenWord() {
    return this.clickedWord ?? this.currentWord;
  }

  applyPlaybackSettings() {
    PlaybackScheduler.setVolume(byId("volume").value ** 2); // This is closer to how loud it seems.
    const speed = Number(byId("playback_speed").value);
    if (speed === PlaybackScheduler.speed) return;
    this.active?.scheduler.cancelScheduled();
    PlaybackScheduler.speed = speed;
    this.active?.scheduler.schedule();
  }

  // Shows a timeline that was generated earlier.
  load(timeline, charIndex) {
    this.stop();
    this.clickedWord = null;
    this.session = this.createSession(timeline, charIndex);
    this.draw();
  }

  createSession(timeline, charIndex) {
    return new PlaybackSession(timeline, charIndex, this.voices, (session) => this.onSessionChange(session));
  }

  speak(timeline, charIndex = 0) {
    this.stop();
    this.pending = Object.assign(this.createSession(timeline, charIndex), { clickedAt: performance.now() });
    if (timeline.length) this.play();
    else this.showRefusal(new RequestError("The text is blank. Give some words to speak."));
    this.reveal();
  }

  // Changes the speech's pronunciation list, and plays from the sentence at `charIndex`. Only the sentences that contain
  // `word` are generated again.
  applyPronunciations(pronunciations, word, charIndex) {
    const { timeline } = this.session;
    const start = timeline.segmentAt(charIndex)?.from ?? charIndex;
    this.stop();
    this.session.scheduler.seek({ charIndex: start });
    for (const segment of timeline.segmentsWith(word)) timeline.remove(segment);
    timeline.options.pronunciations = pronunciations;
    timeline.save();
    this.seek({ charIndex: start }, true);
  }

  clickWord(charIndex, isMenu) {
    if (!isMenu) this.seek({ charIndex }, true);
    this.clickedWord = this.textView.wordAt(charIndex);
    this.draw();
    if (isMenu) byId("fix").click();
  }

  retake() {
    const word = this.chosenWord;
    if (!word || this.pending) return;
    if (this.session.timeline.options.temperature === 0) {
      return this.showRefusal(new RequestError("At temperature 0, every take is the same. Raise it, and speak again.", 400, "temperature"));
    }
    this.seek({ charIndex: this.session.retake(word.first) }, true);
    this.clickedWord = word;
  }

  focus() {
    byClass("player").focus({ preventScroll: true });
  }

  // Gives the player the keyboard focus, and scrolls to it if it is mostly out of view, as it is on a phone.
  reveal() {
    this.focus();
    const { top } = byClass("player").getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) byClass("player").scrollIntoView();
  }

  onSessionChange(session) {
    if (session.prefetcher.failed) this.voices.refresh(); // The server's voices may have changed.
    if (session === this.pending && session.hasSpeech) {
      [this.session, this.pending] = [session, null];
      this.clickedWord = null;
      for (const listener of this.onSpeech) listener(session.timeline);
      this.draw();
    } else if (session === this.pending && !session.isFetching) {
      session.timeline.delete();
      this.showRefusal(session.prefetcher.error ?? new RequestError("There is nothing to say in this text. Give some words to speak."));
    } else if (!session.isFetching || session.state !== this.view.shown) this.draw();
  }

  showRefusal(error) {
    this.stop();
    this.refusal = error;
    this.draw();
  }

  // Call this when the visitor changes anything that may have caused the error.
  clearErrors() {
    if (this.refusal || this.session?.state === "failed") this.stop();
  }

  play() {
    if (!this.active) return this.speakForm();
    PlaybackScheduler.unlockAudio();
    this.refusal = null;
    this.active.play();
    this.draw();
  }

  pause() {
    this.active?.scheduler.pause();
    this.draw();
  }

  toggle() {
    if (this.active?.scheduler.playing) this.pause();
    else this.play();
  }

  stop() {
    this.pending?.stop();
    this.session?.stop();
    this.pending = this.refusal = null;
    this.draw();
  }

  fetchRest() {
    if (this.pending) return;
    this.session.resumeFetching(this.session.chapter);
    this.draw();
  }

  seek(position, thenPlay = false) {
    if (!this.session || !position) return;
    if (this.pending) this.stop();
    const ended = this.session.scheduler.finished;
    this.session.isUntouched = false;
    this.clickedWord = null;
    this.session.scheduler.seek(position);
    this.session.prefetcher.clearError();
    this.textView.resumeAutoScroll();
    if ((thenPlay || ended) && !this.session.scheduler.finished) this.play();
    this.draw();
  }

  seekToFraction(fraction) {
    if (!this.session) return;
    const { first, last } = this.session.chapter;
    this.seek({ charIndex: fraction < 1 ? this.textView.startOf("word", first + Math.floor(fraction * (last - first))) : last });
  }

  skip(seconds) {
    this.seek(this.session?.positionAfter(seconds));
  }

  stepWord(step) {
    if (!this.session) return;
    const { first = this.session.charIndex, last = first } = this.wordsAt(this.session.scheduler.position, true);
    this.seek({ charIndex: step > 0 ? this.textView.nextStart("word", last - 1) : this.textView.startOf("word", Math.max(first - 1, 0)) });
  }

  stepSentence(step) {
    if (!this.session) return;
    const { timeline, charIndex, scheduler } = this.session;
    const startOf = (charIndex) => timeline.segmentAt(charIndex)?.from ?? this.textView.startOf("sentence", charIndex);
    const current = timeline.segmentAt(charIndex);
    if (step > 0) return this.seek({ charIndex: current?.complete ? current.to : this.textView.nextStart("sentence", charIndex) });
    const { segment, offset } = scheduler.position;
    const restarts = segment ? offset / segment.rate > Player.RESTART_SECONDS : charIndex > startOf(charIndex);
    this.seek({ charIndex: restarts ? startOf(charIndex) : startOf(Math.max(startOf(charIndex) - 1, 0)) });
  }

  stepChapter(step) {
    if (!this.session) return;
    const { timeline, chapter, scheduler } = this.session;
    const restarts = step < 0 && timeline.durations(chapter, scheduler.position).before > 2 * Player.RESTART_SECONDS;
    const wanted = timeline.chapters[Math.max(timeline.chapters.indexOf(chapter) + (restarts ? 0 : step), 0)];
    if (wanted) this.seek({ charIndex: wanted.first });
  }

  draw(isTimerTick = false) {
    clearTimeout(this.frame);
    const { active, session, view, textView } = this;
    active?.update();
    const isAudible = active?.scheduler.isAudible;
    const wait = isAudible ? Player.FRAME_MS : Player.SLOW_FRAME_MS;
    if (active?.scheduler.playing || active?.isFetching) this.frame = setTimeout(() => this.draw(true), wait);
    view.drawState(active, this.refusal);
    view.drawWaveform(session?.timeline, session?.scheduler.position);
    if (session) {
      const { timeline, scheduler, chapter } = session;
      const position = view.dragging ? { charIndex: chapter.first + Number(byClass("seek").value) } : scheduler.position;
      if (session.clickedAt && !session.firstAudioMs && scheduler.isAudible && scheduler.now >= scheduler.sources[0].at) {
        const playedMs = (1000 * (scheduler.now - scheduler.sources[0].at)) / scheduler.context.sampleRate;
        session.firstAudioMs = performance.now() - session.clickedAt - playedMs;
      }
      if (!(isTimerTick && isAudible && performance.now() < this.statsDrawnAt + Player.SLOW_FRAME_MS)) {
        this.statsDrawnAt = performance.now();
        view.drawStats(session);
        view.drawProgress(session, chapter, position);
      }
      textView.show(chapter, Boolean(timeline.book), (name) => this.voices.titleOf(name, timeline.options.model));
      const { first, last } = this.wordsAt(position);
      textView.highlight(first, last);
      const place = { id: timeline.id, place: session.charIndex };
      if (place.id !== this.savedPlace?.id || place.place !== this.savedPlace.place) {
        Store.saveValue("place", (this.savedPlace = place));
        this.currentWord = textView.wordAt(place.place);
      }
      byClass("word").hidden = false;
      updateText(byClass("chosen"), this.chosenWord ? `“${this.chosenWord.text}”` : "Click a word");
      byId("fix").disabled = byId("retake").disabled = !this.chosenWord;
    }
    for (const listener of this.onDraw) listener(this);
  }

  // Returns the range of the word at a position. Text with a single timestamp, such as "7:05", counts as one word. A
  // clause without spaces is split into words if `splitClauses` is set, or if the position comes from a seek.
  wordsAt(position, splitClauses = false) {
    const { segment, offset, charIndex } = position;
    const timed = charIndex === undefined ? segment.wordAt(offset) : segment?.words.find(({ last }) => last > charIndex);
    const word = segment?.words.find(({ first }) => first === timed?.first);
    if (timed && !(word && Segment.isClause(word) && (splitClauses || charIndex !== undefined))) return timed;
    const at = this.session.timeline.charIndexOf(position);
    if (this.cachedWord?.at !== at || this.cachedWord.chapter !== this.textView.chapter) {
      const [first, last] = this.textView.spans("word", at).find(([, last]) => last > at) ?? [];
      this.cachedWord = { at, first, last, chapter: this.textView.chapter };
    }
    return this.cachedWord;
  }
}
