// Draws the player.
class View {
  static STATES = {
    idle: "Ready", waiting: "Starting", queued: "Waiting in line", buffering: "Buffering", reconnecting: "Reconnecting",
    playing: "Speaking", paused: "Paused", done: "Done", stopped: "Stopped", failed: "Failed",
  };
  static BAR = 5; // pixels

  constructor() {
    this.bars = []; // the position that each bar of the wave stands for
    this.dragging = false;
  }

  state(run, refused) {
    const name = refused ? "failed" : (run?.state ?? "idle");
    const { tape, maker } = run ?? {};
    let detail = "";
    if (name === "queued") detail = ` · number ${maker.job.line}`;
    if (name === "buffering" && tape.wanted) detail = ` · ${Math.min(Math.floor((100 * tape.held) / tape.wanted), 99)}%`;
    if (name !== this.shown) part("player").dataset.state = this.shown = name;
    write(part("state"), View.STATES[name] + detail);
    const label = tape?.playing ? "Pause" : "Play";
    if (part("play").ariaLabel !== label) part("play").ariaLabel = label;
    tell(part("why"), run?.making ? View.reasonToWait(run) : "", "wait");
    tell(part("error"), refused ?? (maker?.failed ? maker.problem.message : ""), "error");
  }

  static reasonToWait({ tape, maker }) {
    if (maker.problem?.status === 429) return "The server is full. Yours starts when there is room.";
    if (maker.problem) return "The connection to the server is lost. Nothing is gone, and the speech goes on when it is back.";
    if (maker.job.line && !tape.sounding) return "The server is speaking to as many listeners as it can. Yours starts when there is room.";
    if (tape.reserve) {
      const cause = maker.status?.compiling ? "While it compiles, this machine" : "This machine";
      return `${cause} makes speech at ${Math.min(maker.pace, 0.99).toFixed(2)}× the pace of playing, so some is stored up first.`;
    }
    return tape.underruns ? "The audio came too slowly, so more of it is now stored up before it plays." : "";
  }

  status({ model, path, compiling, device, precision, notices }, more = []) {
    const how = path === "eager" && compiling ? "eager (compiling)" : path;
    write(part("running"), [model, how, device, precision === "fast" && precision].filter(Boolean).join(" · "));
    const all = [...more, ...notices];
    if (all.join("") !== part("notices").textContent) part("notices").replaceChildren(...all.map((text) => make("li", {}, text)));
  }

  figures({ reading, maker, firstSound }) {
    write(part("first"), firstSound ? `${Math.round(firstSound)} ms` : "–");
    write(part("speed"), maker.elapsed ? `${(maker.seconds / maker.elapsed).toFixed(1)}× real time` : "–");
    write(part("seed"), reading.options.seed);
    if (maker.status) this.status(maker.status, maker.notices);
  }

  progress({ reading, maker, making }, chapter, position) {
    const { before, made, all } = reading.timing(chapter, position);
    const partial = reading.gapIn(chapter) !== null;
    const times = `${clock(before)} / ${partial ? "~" : ""}${clock(all)}`;
    write(part("clock"), times);
    write(part("chapter"), chapter.title);
    for (const name of ["seek", "start", "back", "forward"]) part(name).disabled = false;
    part("next").disabled = chapter === reading.chapters.at(-1);

    const seek = part("seek");
    seek.max = chapter.last - chapter.first;
    if (!this.dragging) seek.value = reading.placeOf(position) - chapter.first;
    seek.setAttribute("aria-valuetext", times);
    const spans = [];
    for (const { from, to } of reading.within(chapter)) {
      if (spans.length && from <= spans.at(-1)[1]) spans.at(-1)[1] = to;
      else spans.push([from, to]);
    }
    const percent = (place) => `${((100 * (place - chapter.first)) / seek.max).toFixed(1)}%`;
    const stops = spans.map(([from, to]) => `var(--sv-line) 0 ${percent(from)}, var(--sv-made) 0 ${percent(to)},`);
    seek.style.setProperty("--made", `linear-gradient(90deg, var(--sv-line) 0, ${stops.join(" ")} var(--sv-line) 0)`);

    const finishing = making && maker.whole === chapter;
    const left = finishing && maker.elapsed > 2 ? ` The rest takes about ${clock((Math.max(all - made, 0) * maker.elapsed) / maker.seconds)}.` : "";
    write(part("download"), partial ? "Download part" : reading.chapters.length > 1 ? "Download chapter" : "Download");
    write(part("made"), `${clock(made)} of about ${clock(all)} is made.${left}`);
    part("partial").hidden = !partial || (finishing && !left && chapter.last - chapter.first <= maker.size);
    part("rest").hidden = finishing;
    for (const button of [part("download"), ...part("captions").children]) button.disabled = !made;
  }

  // The audio around the playhead.
  wave(reading, position) {
    const canvas = part("wave");
    const count = Math.floor(canvas.clientWidth / View.BAR);
    const barsOf = (passage) => passage.peaks.map((peak, at) => ({ passage, offset: at * passage.block, peak }));
    const current = position?.passage;
    let bars = current ? barsOf(current) : [];
    let now = current ? position.offset / current.block : 0;
    for (let place = current?.from ?? position?.place, passage; now < count && (passage = reading?.at(place - 1)); place = passage.from) {
      bars = barsOf(passage).concat(bars);
      now += passage.peaks.length;
    }
    for (let passage = current; passage?.complete && bars.length < now + count && (passage = reading.at(passage.to)); ) {
      bars = bars.concat(barsOf(passage));
    }
    const first = Math.max(0, Math.floor(Math.min(now - count / 2, position?.place >= reading?.length ? bars.length - count : now)));
    this.bars = bars.slice(first, first + count);

    const scale = devicePixelRatio;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * scale));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    pen.fillStyle = getComputedStyle(canvas).color;
    for (let bar = 0; bar < count; bar++) {
      const size = 2 * Math.round(Math.max(scale, (Math.min(1, (this.bars[bar]?.peak ?? 0) / 23000) * height) / 2));
      pen.globalAlpha = first + bar < now ? 1 : 0.3;
      pen.fillRect(bar * View.BAR * scale, (height - size) / 2, 3 * scale, size);
    }
  }
}
