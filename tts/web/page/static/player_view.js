// Draws the player's state, statistics, seek bar and waveform.
class PlayerView {
  static STATES = {
    idle: "Ready", waiting: "Starting", queued: "Waiting in line", buffering: "Buffering", reconnecting: "Reconnecting",
    playing: "Speaking", paused: "Paused", done: "Done", stopped: "Stopped", failed: "Failed",
  };
  static BAR_PIXELS = 5;
  static FIELDS = ["seed", "temperature", "pronunciations", "instructions"];

  constructor() {
    this.bars = []; // These are the positions of the waveform's bars.
    this.dragging = false;
  }

  drawState(session, refusal) {
    const name = refusal ? "failed" : (session?.state ?? "idle");
    const { scheduler, prefetcher } = session ?? {};
    let detail = "";
    if (name === "queued") detail = ` · number ${prefetcher.job.queuePosition}`;
    const target = name === "buffering" && scheduler.targetBufferSeconds;
    if (target) detail = ` · ${Math.min(Math.floor((100 * scheduler.bufferedSeconds) / target), 99)}%`;
    if (name !== this.shown) byClass("player").dataset.state = this.shown = name;
    updateText(byClass("state"), PlayerView.STATES[name] + detail);
    const label = scheduler?.playing ? "Pause" : "Play";
    if (byClass("play").ariaLabel !== label) byClass("play").ariaLabel = label;
    showMessage(byClass("why"), session?.isFetching ? PlayerView.waitMessage(session) : "", "wait");
    this.drawError(refusal ?? (prefetcher?.failed ? prefetcher.error : null));
  }

  // An error about one option is shown at that option's field, and any other in the player.
  drawError(error) {
    if (error === this.error) return;
    this.error = error;
    const field = PlayerView.FIELDS.find((name) => name === error?.option);
    showMessage(byClass("error"), field ? "" : error?.message, "error");
    byId(field)?.closest("details")?.setAttribute("open", "");
    byId(field)?.focus();
    for (const name of PlayerView.FIELDS) {
      byId(name).ariaInvalid = name === field ? "true" : null;
      showMessage(byId(`${name}-note`), name === field ? error.message : "", "error");
    }
  }

  static waitMessage({ scheduler, prefetcher }) {
    if (prefetcher.error?.status === 429 || (prefetcher.job?.queuePosition && !scheduler.isAudible)) {
      return "The server is busy. Your speech will start as soon as the server has capacity.";
    }
    if (prefetcher.error) return "The connection to the server is lost. The speech will continue when it is restored.";
    if (scheduler.prebufferSeconds) {
      const factor = Math.min(prefetcher.pace / PlaybackScheduler.speed, 0.99).toFixed(2);
      const cause = prefetcher.status?.compiling ? ", because it is still compiling the model" : "";
      return `Buffering: the server is generating audio slower than it plays (${factor}× real time)${cause}.`;
    }
    return scheduler.underruns ? "The audio arrived too slowly, so the player now buffers more before it plays." : "";
  }

  drawStatus({ model, path, compiling, device, precision, notices }) {
    const mode = path === "eager" && compiling ? "eager (compiling)" : path;
    updateText(byClass("running"), [model, mode, device].join(" · "));
    updateText(byClass("precision"), precision);
    PlayerView.drawList(byClass("diagnostics"), notices);
  }

  static drawList(list, texts) {
    if (texts.join("") !== list.textContent) list.replaceChildren(...texts.map((text) => createElement("li", {}, text)));
  }

  drawStats({ timeline, prefetcher, firstAudioMs }) {
    updateText(byClass("first"), firstAudioMs ? `${Math.round(firstAudioMs)} ms` : "–");
    updateText(byClass("speed"), prefetcher.elapsed ? `${(prefetcher.seconds / prefetcher.elapsed).toFixed(1)}× real time` : "–");
    updateText(byClass("seed"), timeline.options.seed);
    updateText(byClass("speaker"), timeline.voiceTitle);
    PlayerView.drawList(byClass("notices"), [...prefetcher.notices]);
    if (prefetcher.status) this.drawStatus(prefetcher.status);
  }

  drawProgress({ timeline, prefetcher, isFetching }, chapter, position) {
    const { before, generated, total } = timeline.durations(chapter, position);
    const partial = timeline.firstGapIn(chapter) !== null;
    const times = `${formatTime(before)} / ${partial ? "~" : ""}${formatTime(total)}`;
    updateText(byClass("clock"), times);
    updateText(byClass("chapter"), chapter.title);
    for (const name of ["seek", "start", "back", "forward"]) byClass(name).disabled = false;
    byClass("next").disabled = chapter === timeline.chapters.at(-1);

    const seek = byClass("seek");
    seek.max = chapter.last - chapter.first;
    if (!this.dragging) seek.value = timeline.charIndexOf(position) - chapter.first;
    seek.setAttribute("aria-valuetext", times);
    const spans = [];
    for (const { from, to } of timeline.segmentsIn(chapter)) {
      if (spans.length && from <= spans.at(-1)[1]) spans.at(-1)[1] = to;
      else spans.push([from, to]);
    }
    const percent = (charIndex) => `${((100 * (charIndex - chapter.first)) / seek.max).toFixed(1)}%`;
    const stops = spans.map(([from, to]) => `var(--sv-line) 0 ${percent(from)}, var(--sv-made) 0 ${percent(to)},`);
    seek.style.setProperty("--made", `linear-gradient(90deg, var(--sv-line) 0, ${stops.join(" ")} var(--sv-line) 0)`);

    const finishing = isFetching && prefetcher.wholeChapter === chapter;
    const waitSeconds = (Math.max(total - generated, 0) * prefetcher.elapsed) / prefetcher.seconds;
    const remaining = finishing && prefetcher.elapsed > 2 ? ` The rest will take about ${formatTime(waitSeconds)}.` : "";
    updateText(byClass("download"), partial ? "Download part" : timeline.chapters.length > 1 ? "Download chapter" : "Download");
    updateText(byClass("made"), `${formatTime(generated)} of about ${formatTime(total)} has been generated.${remaining}`);
    byClass("partial").hidden = !partial || (finishing && !remaining && chapter.last - chapter.first <= prefetcher.rangeCharacters);
    byClass("rest").hidden = finishing;
    const hasSentence = timeline.segmentsIn(chapter).some(({ complete }) => complete);
    for (const button of [byClass("download"), ...byClass("captions").children]) button.disabled = !hasSentence;
  }

  // Draws the peaks of the audio around the playhead.
  drawWaveform(timeline, position) {
    const canvas = byClass("wave");
    const count = Math.floor(canvas.clientWidth / PlayerView.BAR_PIXELS);
    const toBars = (segment) => segment.peaks.map((peak, at) => ({ segment, offset: at * segment.samplesPerPeak, peak }));
    const current = position?.segment;
    let bars = current ? toBars(current) : [];
    let now = current ? position.offset / current.samplesPerPeak : 0;
    let start = current?.from ?? position?.charIndex;
    for (let segment; now < count && (segment = timeline?.segmentAt(start - 1)); start = segment.from) {
      bars = toBars(segment).concat(bars);
      now += segment.peaks.length;
    }
    for (let segment = current; segment?.complete && bars.length < now + count && (segment = timeline.segmentAt(segment.to)); ) {
      bars = bars.concat(toBars(segment));
    }
    const isAtEnd = position?.charIndex >= timeline?.length;
    const first = Math.max(0, Math.floor(Math.min(now - count / 2, isAtEnd ? bars.length - count : now)));
    this.bars = bars.slice(first, first + count);

    const scale = devicePixelRatio;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * scale));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, width, height);
    context.fillStyle = getComputedStyle(canvas).color;
    for (let bar = 0; bar < count; bar++) {
      const size = 2 * Math.round(Math.max(scale, (Math.min(1, (this.bars[bar]?.peak ?? 0) / 23000) * height) / 2));
      context.globalAlpha = first + bar < now ? 1 : 0.3;
      context.fillRect(bar * PlayerView.BAR_PIXELS * scale, (height - size) / 2, 3 * scale, size);
    }
  }
}
