// The two ways to a voice of one's own: from a clip, and from a description.
function tooLarge(file) {
  const megabytes = (bytes) => `${Math.ceil(bytes / 1e6)} MB`;
  return file.size > FACTS.maxFileBytes && `${file.name} has ${megabytes(file.size)}, over the limit of ${megabytes(FACTS.maxFileBytes)}.`;
}

// Calls `take` with each file that is chosen, even the same one twice.
function offerFiles(button, input, suffixes, take) {
  input.accept = suffixes.join();
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) take(file);
  });
}

function preview(audio, blob) {
  URL.revokeObjectURL(audio.src);
  audio.pause();
  audio.hidden = !blob;
  if (blob) audio.src = URL.createObjectURL(blob);
}

// Shows that a button's work is under way, and then what came of it.
function onPress(button, note, doing, work) {
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    tell(note, doing);
    await work().then((news) => tell(note, news), (problem) => tell(note, problem.message, "error"));
    button.ariaBusy = null;
  });
}

class Cloning {
  static HINT = byId("clip-name").textContent;

  constructor(voices) {
    this.voices = voices;
    offerFiles(byId("choose-clip"), byId("clip"), ["audio/*", ...FACTS.clips], (file) => this.take(file));
    byId("record").addEventListener("click", () => (this.recorder ? this.recorder.stop() : this.record()));
    onPress(byId("clone"), byId("clone-note"), "Cloning…", () => this.clone());
    Store.get("clip").then((clip) => clip && !this.clip && this.show(clip));
    voices.onChange.push(({ model }) => {
      tell(byId("cannot-clone"), model.cannot_clone?.replaceAll("`", ""), "wait");
      byId("clone-fields").disabled = Boolean(model.cannot_clone);
    });
  }

  async take(file) {
    if (tooLarge(file)) return tell(byId("clone-note"), `${tooLarge(file)} Cut it to ${FACTS.clipSeconds} seconds.`, "error");
    tell(byId("clone-note"));
    this.show(file);
    Store.put("clip", file);
  }

  // Consent is given for one clip.
  show(clip) {
    this.clip = clip;
    byId("consent").checked = false;
    write(byId("clip-name"), clip?.name ?? Cloning.HINT);
    preview(byId("clip-preview"), clip);
  }

  async record() {
    byId("record").disabled = true;
    const stream = await navigator.mediaDevices?.getUserMedia({ audio: true }).catch(() => null);
    byId("record").disabled = false;
    if (!stream) return tell(byId("clone-note"), "No microphone could be opened. Allow it for this page, which must be on https or localhost.", "error");
    const recorder = (this.recorder = new MediaRecorder(stream));
    const began = performance.now();
    const count = () => {
      const seconds = (performance.now() - began) / 1000;
      write(byId("record"), `Stop recording (${clock(seconds)})`);
      if (seconds > FACTS.clipSeconds - 0.5) recorder.stop();
    };
    const timer = setInterval(count, 200);
    recorder.ondataavailable = ({ data }) => {
      clearInterval(timer);
      for (const track of stream.getTracks()) track.stop();
      write(byId("record"), "Record");
      this.recorder = null;
      this.take(new File([data], "Your recording", { type: data.type }));
    };
    recorder.start();
    count();
  }

  async clone() {
    const [{ model }, chosen, transcript] = [this.voices, this.clip, byId("transcript").value];
    if (!chosen) throw new Problem("Choose or record a clip first.");
    if (!byId("consent").checked) throw new Problem("Cloning needs the speaker's consent. Tick the box if you have it.");
    const clip = new Blob([await chosen.arrayBuffer()]); // the file may be moved later
    const { name, notice } = await Server.json("clone", Server.form({ model: model.name, clip, transcript, consent: true }));
    if (chosen === this.clip) {
      byId("transcript").value = "";
      this.show(null);
      Store.delete("clip");
    }
    this.voices.add(model, name, clip, transcript);
    return `${notice ?? ""} Your voice is ready. Press Speak.`.trim();
  }
}

function offerDesign(form, voices) {
  voices.onChange.push(({ canDesign }) => (byId("designing").hidden = !canDesign));
  const show = ({ sample, file }) => {
    preview(byId("sample"), sample);
    Object.assign(byId("keep"), { hidden: false, onclick: () => saveFile(file, "designed.voice") });
  };
  Store.get("design").then((design) => design && show(design));
  onPress(byId("design"), byId("design-note"), "Designing…", async () => {
    const [{ model }, { description, language, seed }] = [voices, form.values()];
    const made = await Server.json("design", { description, language, seed, model: model.name });
    const design = { sample: new Blob([fromBase64(made.sample)], { type: "audio/wav" }), file: new Blob([fromBase64(made.file)]) };
    voices.add(model, made.name, design.sample, made.transcript);
    Store.put("design", design);
    show(design);
    byId("sample").play().catch(() => {}); // the click may be too long ago
    return "Your voice is ready. Press Speak.";
  });
}
