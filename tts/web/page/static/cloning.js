// The controls that clone a voice from a clip, and that design one from a description.
function sizeError(file) {
  const megabytes = (bytes) => `${Math.ceil(bytes / 1e6)} MB`;
  return file.size > CONFIG.maxFileBytes && `${file.name} is ${megabytes(file.size)}, over the limit of ${megabytes(CONFIG.maxFileBytes)}.`;
}

// Calls `onFile` with each file that is chosen, even if the same one is chosen twice.
function setUpFilePicker(button, input, suffixes, onFile) {
  input.accept = suffixes.join();
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) onFile(file);
  });
}

function preview(audio, blob) {
  URL.revokeObjectURL(audio.src);
  audio.pause();
  audio.hidden = !blob;
  if (blob) audio.src = URL.createObjectURL(blob);
}

// Runs `work` on each click. `note` shows `busyMessage`, and then the message or the error from `work`.
function setUpAsyncButton(button, note, busyMessage, work) {
  button.closest("details")?.addEventListener("input", () => clearError(note));
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    showMessage(note, busyMessage);
    await work().then((message) => showMessage(note, message), (error) => showMessage(note, error.message, "error"));
    button.ariaBusy = null;
  });
}

class Cloning {
  static HINT = byId("clip-name").textContent;

  constructor(voices) {
    this.voices = voices;
    setUpFilePicker(byId("choose-clip"), byId("clip"), ["audio/*", ...CONFIG.clips], (file) => this.useClip(file));
    byId("record").addEventListener("click", () => (this.recorder ? this.recorder.stop() : this.record()));
    setUpAsyncButton(byId("clone"), byId("clone-note"), "Cloning…", () => this.clone());
    Store.get("clip").then((clip) => clip && !this.clip && this.show(clip));
    voices.onChange.push(({ model }) => {
      byId("cloning").hidden = !model.can_clone;
      updateText(byId("transcript-need"), model.needs_transcript ? "required by this model" : "optional; it improves the clone with some models");
    });
  }

  async useClip(file) {
    if (sizeError(file)) return showMessage(byId("clone-note"), `${sizeError(file)} Trim it to ${CONFIG.clipSeconds} seconds.`, "error");
    try {
      file = await readFile(file);
    } catch (error) {
      return showMessage(byId("clone-note"), error.message, "error");
    }
    showMessage(byId("clone-note"));
    this.show(file);
    Store.put("clip", file);
  }

  // Consent applies to one clip, so a new clip clears the checkbox.
  show(clip) {
    this.clip = clip;
    byId("consent").checked = false;
    updateText(byId("clip-name"), clip?.name ?? Cloning.HINT);
    preview(byId("clip-preview"), clip);
  }

  async record() {
    byId("record").disabled = true;
    const stream = await navigator.mediaDevices?.getUserMedia({ audio: true }).catch(() => null);
    byId("record").disabled = false;
    if (!stream) return showMessage(byId("clone-note"), "Could not open a microphone. Allow this page to use it, which requires https or localhost.", "error");
    const recorder = (this.recorder = new MediaRecorder(stream));
    const startedAt = performance.now();
    const tick = () => {
      const seconds = (performance.now() - startedAt) / 1000;
      updateText(byId("record"), `Stop recording (${formatTime(seconds)})`);
      if (seconds > CONFIG.clipSeconds - 0.5) recorder.stop();
    };
    const timer = setInterval(tick, 200);
    recorder.ondataavailable = ({ data }) => {
      clearInterval(timer);
      for (const track of stream.getTracks()) track.stop();
      updateText(byId("record"), "Record");
      this.recorder = null;
      this.useClip(new File([data], "Your recording", { type: data.type }));
    };
    recorder.start();
    tick();
  }

  async clone() {
    const [{ model }, chosen, transcript] = [this.voices, this.clip, byId("transcript").value];
    if (!chosen) throw new RequestError("Choose or record a clip first.");
    if (!byId("consent").checked) throw new RequestError("Cloning needs the speaker's consent. Tick the box if you have it.");
    const [clip, title] = [new Blob([await readFile(chosen)]), byId("clone-name").value.trim()];
    const { name, notice } = await Server.json("clone", Server.form({ model: model.name, clip, transcript, consent: true }));
    if (chosen === this.clip) {
      byId("transcript").value = byId("clone-name").value = "";
      this.show(null);
      Store.delete("clip");
    }
    this.voices.add(model, name, clip, transcript, title);
    return `${notice ?? ""} Your voice is ready. Press Speak.`.trim();
  }
}

function setUpDesign(form, voices) {
  voices.onChange.push(({ model }) => (byId("designing").hidden = !model.can_design));
  const show = ({ sample, file }) => {
    preview(byId("sample"), sample);
    Object.assign(byId("keep"), { hidden: false, onclick: () => saveFile(file, "designed.voice") });
  };
  Store.get("design").then((design) => design && show(design));
  setUpAsyncButton(byId("design"), byId("design-note"), "Designing…", async () => {
    const [{ model }, { description, language, seed }] = [voices, form.values()];
    const result = await Server.json("design", { description, language, seed, model: model.name });
    const design = { sample: new Blob([fromBase64(result.sample)], { type: "audio/wav" }), file: new Blob([fromBase64(result.file)]) };
    voices.add(model, result.name, design.sample, result.transcript, description.trim().slice(0, 60));
    Store.put("design", design);
    show(design);
    byId("sample").play().catch(() => {}); // The browser may block playback this long after the click.
    return "Your voice is ready. Press Speak.";
  });
}
