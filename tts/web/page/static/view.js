// Draws the player. Whatever comes from the user or the server is set as text, never as HTML.
class View {
  static STATES = {
    idle: "Ready", waiting: "Starting", queued: "Waiting in line", buffering: "Buffering",
    playing: "Speaking", done: "Done", stopped: "Stopped", failed: "Failed",
  };

  constructor(root) {
    this.root = root;
    this.urls = [];
  }

  part(name) {
    return this.root.querySelector(`.sv-${name}`);
  }

  write(name, text) {
    if (this.part(name).textContent !== text) this.part(name).textContent = text;
  }

  reset(text) {
    this.letters = Array.from(text); // the server counts code points
    this.marked = undefined;
    this.highlight(null);
    this.part("script").scrollTop = 0;
    this.part("error").hidden = this.part("replay").disabled = true;
    this.urls.splice(0).forEach((url) => URL.revokeObjectURL(url));
    for (const link of this.root.querySelectorAll("a")) link.removeAttribute("href");
    for (const name of ["first", "speed", "seed"]) this.write(name, "–");
    this.write("clock", "");
    this.part("progress").value = 0;
  }

  state(name, detail = "") {
    this.part("player").dataset.state = name;
    this.write("state", View.STATES[name] + detail);
  }

  why(reason) {
    this.write("why", reason);
    this.part("why").hidden = !reason;
  }

  error(message) {
    this.write("error", message);
    this.part("error").hidden = false;
  }

  status({ model, path, compiling, device, precision }, notices) {
    const how = path === "eager" && compiling ? "eager (compiling)" : path;
    this.write("running", [model, how, device, precision === "fast" && precision].filter(Boolean).join(" · "));
    const items = notices.map((notice) => Object.assign(document.createElement("li"), { textContent: notice }));
    this.part("notices").replaceChildren(...items);
  }

  offer(link, content, name) {
    if (content instanceof Blob) this.urls.push((content = URL.createObjectURL(content)));
    Object.assign(link, { href: content, download: name });
  }

  highlight(span) {
    if (String(span) === this.marked) return;
    this.marked = String(span);
    const script = this.part("script");
    const [first, last] = span ?? [0, 0];
    const slice = (from, to) => this.letters.slice(Math.max(0, from), to).join("");
    const from = Math.max(0, Math.floor(first / 2000 - 1) * 2000); // laying out a whole book for each word would stall
    const mark = Object.assign(document.createElement("mark"), { textContent: slice(first, last) });
    script.replaceChildren(slice(from, first), span ? mark : "", slice(last, from + 6000));
    if (span) script.scrollTop = mark.offsetTop - script.clientHeight / 2;
  }

  // Scrolls past the playhead while `live`, and shows the whole utterance otherwise.
  wave(tape, live) {
    const canvas = this.part("wave");
    const scale = devicePixelRatio;
    const [width, height] = [(canvas.width = canvas.clientWidth * scale), (canvas.height = canvas.clientHeight * scale)];
    const pen = canvas.getContext("2d");
    const bars = Math.floor(width / (5 * scale));
    const peaks = tape?.peaks ?? [];
    const now = (tape?.position ?? 0) / Tape.PEAK_SECONDS;
    const each = live ? 2 : peaks.length / bars || 1;
    const first = live ? Math.max(0, Math.floor(now / each - bars / 2)) : 0;
    this.secondsAt = (x) => (first + (x / canvas.clientWidth) * bars) * each * Tape.PEAK_SECONDS;
    pen.fillStyle = getComputedStyle(canvas).color;
    for (let bar = 0; bar < bars; bar++) {
      const from = Math.floor((first + bar) * each);
      const peak = peaks.slice(from, Math.ceil(from + each)).reduce((a, b) => Math.max(a, b), 0);
      const size = Math.max(2 * scale, Math.min(1, peak * 1.4) * height);
      pen.globalAlpha = from < now ? 1 : 0.3;
      pen.beginPath();
      pen.roundRect(bar * 5 * scale, (height - size) / 2, 3 * scale, size, 2 * scale);
      pen.fill();
    }
  }
}
