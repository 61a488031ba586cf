// Joins the server's messages to a Tape and a View. Gradio gives this script `element`, `props` and `watch`.
const RATES = [22050, 24000]; // of our models
const FRAME_MS = 40; // drawing more often would take cores from a server on the same machine
const MARGIN = 1.2; // on the length of the speech and on the time that making it takes, which are both estimates
const view = new View(element);
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
let run = null;
let frame = 0;

function begin(text) {
  run?.tape?.stop();
  for (const rate of RATES) Tape.context(rate).resume(); // a browser allows sound only from within a click
  run = { id: String(Math.random()), clicked: performance.now(), received: 0, lost: 0, spans: [], words: [], notices: [], open: true };
  view.reset(text ?? "");
  draw();
  return run.id;
}

function receive(message) {
  if (!message.run) return run || view.status(message.status, message.status.notices);
  if (message.run !== run?.id || !run.open) return;
  if (message.error) return end("failed", message.error);
  if (message.done) return finish(message.done);
  if ("place" in message) return (run.place = message.place);
  if (message.seq < run.received) return;
  run.lost += message.seq - run.received;
  run.received = message.seq + 1;

  const letters = atob(message.pcm);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  const tape = (run.tape ??= new Tape(message.sample_rate));
  const start = tape.seconds;
  // What is still to come takes longer to make than to play, and the difference must be in hand first.
  const toCome = Math.max(MARGIN * message.expected - start, 1);
  tape.reserve = message.pace && message.pace < 1 ? toCome * (MARGIN / message.pace - 1) : 0;
  run.pace = message.pace;
  tape.append(new Int16Array(bytes.buffer));

  if (message.span) run.spans.push([start, tape.seconds, ...message.span]);
  run.words.push(...message.marks);
  run.notices.push(...message.notices);
  run.status ??= message.status;
  run.elapsed = message.elapsed;
  if (message.seed) view.write("seed", message.seed);
  if (run.status && (message.status || message.notices.length)) view.status(run.status, [...run.notices, ...run.status.notices]);
}

function finish({ count, captions, url, name }) {
  run.lost += count - run.received;
  end(run.lost ? "failed" : "done", run.lost && `${run.lost} pieces of audio were lost on the way. Press Speak again.`);
  if (url) view.offer(view.part("download"), new URL(url, `${window.gradio_config.root}/`).href, name);
  for (const link of view.part("captions").querySelectorAll("a")) {
    view.offer(link, new Blob([captions[link.dataset.kind]], { type: "text/plain" }), `speech.${link.dataset.kind}`);
  }
}

function end(outcome, error) {
  if (!run?.open) return;
  Object.assign(run, { open: false, outcome });
  run.tape?.finish();
  if (error) view.error(error);
  if (run.tape) view.offer(view.part("download"), run.tape.toWav(), "speech.wav");
  view.part("replay").disabled = !run.tape;
  draw();
}

function stop() {
  run?.tape?.stop();
  end("stopped");
  draw();
}

function playFrom(seconds) {
  run?.tape?.play(seconds);
  draw();
}

function reasonToWait(tape) {
  if (!tape) return run.place ? "The server is speaking to as many listeners as it can. Yours starts when there is room." : "";
  if (tape.reserve) {
    const cause = run.status?.compiling ? "While it compiles, this machine" : "This machine";
    return `${cause} makes speech at ${Math.min(run.pace, 0.99).toFixed(2)}× the pace of playing, so some is stored up first.`;
  }
  return tape.underruns ? "The audio came too slowly, so more of it is now stored up before it plays." : "";
}

function draw() {
  clearTimeout(frame);
  const tape = run?.tape;
  const live = Boolean(tape?.playing && (run.open || !tape.drained));
  view.wave(tape, live);
  if (!run) return;
  if (live || run.open) frame = setTimeout(draw, FRAME_MS);
  view.why(run.open ? reasonToWait(tape) : "");
  if (!tape && run.open && run.place) return view.state("queued", ` · number ${run.place}`);
  if (!tape) return view.state(run.open ? "waiting" : run.outcome);

  const position = tape.position;
  if (position > 0 && !run.firstSound) {
    run.firstSound = performance.now() - run.clicked - 1000 * position;
    view.write("first", `${Math.round(run.firstSound)} ms`);
  }
  const made = run.outcome === "done" ? 1 : (run.spans.at(-1)?.[2] ?? 0) / view.letters.length;
  const left = run.open && made > 0 && run.elapsed > 2 ? ` · ${clock((run.elapsed * (1 - made)) / made)} left to make` : "";
  if (tape.buffering) view.state("buffering", ` · ${Math.floor((100 * tape.held) / (tape.wanted || 1))}%`);
  else view.state(live ? "playing" : tape.playing || run.outcome === "failed" ? run.outcome : "stopped", left);
  view.part("progress").value = made;
  view.write("clock", `${clock(position)} / ${clock(tape.seconds)}`);
  view.write("speed", `${(tape.seconds / run.elapsed).toFixed(1)}× real time`);
  const at = (marks) => marks.findLast(([start]) => start <= position);
  const [word, sentence] = [at(run.words), at(run.spans)];
  const current = word && sentence && word[2] >= sentence[2] ? word : sentence;
  view.highlight(live && current ? current.slice(2) : null);
}

watch("value", () => props.value && receive(JSON.parse(props.value)));
view.part("replay").addEventListener("click", () => playFrom(0));
view.part("wave").addEventListener("click", (event) => playFrom(view.secondsAt(event.offsetX)));
new ResizeObserver(draw).observe(view.part("wave"));
window.shiftvoice = {
  begin,
  stop,
  lose: () => end("failed", "The server did not finish this request. Press Speak again."),
  get run() {
    return run;
  },
};
