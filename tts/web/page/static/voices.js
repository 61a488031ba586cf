// Keeps the Model and Voice lists consistent, and holds the visitor's own voices.
class Voices {
  static DEBOUNCE_MS = 250; // Arrow keys select every model that they pass, and only the last should be loaded.
  static RETRY_MS = 2000;

  // The functions in `onChange` receive this object after each change.
  constructor(form) {
    Object.assign(this, { form, models: [], own: [], onChange: [], language: "" });
    this.chosen = {}; // This maps each model to the voice that was last chosen for it.
    byId("model").addEventListener("change", () => {
      this.setAutomatic(byId("model").value === this.defaultName);
      this.choose(byId("model").value);
    });
    byId("voice").addEventListener("change", () => (this.chosen[this.model.name] = byId("voice").value));
  }

  get model() {
    return this.models.find(({ name }) => name === byId("model").value);
  }

  async start() {
    const { model, voice } = this.form.saved;
    this.chosen[model] = voice;
    this.language = byId("language").value;
    this.own = await Store.all("voice/");
    while (!(await this.refresh(model))) await new Promise((resolve) => setTimeout(resolve, Voices.RETRY_MS));
    this.isAutomatic = this.model.name === this.defaultName || Boolean(Store.loadValue("automatic model"));
    if (this.model.name !== this.lastLoaded) this.choose(this.model.name);
  }

  async refresh(wanted) {
    const choices = await Server.json("choices").catch(() => null);
    if (!choices) return false;
    Object.assign(this, { models: choices.models, canDesign: choices.can_design, status: choices.status });
    if (!this.models.some(({ name }) => name === this.lastLoaded)) this.lastLoaded = choices.default;
    this.defaultName = choices.default;
    this.listModels(wanted);
    this.show();
    return true;
  }

  // There are hundreds of single voices, so only those for the current language are listed.
  listModels(wanted = byId("model").value) {
    const language = this.language || this.models.find(({ name }) => name === wanted)?.languages[0];
    const listed = this.models.filter((model) => !model.is_listed_by_language || model.name === wanted || model.languages.includes(language));
    setOptions(byId("model"), listed.map(({ name, label }) => [name, label ?? name]), wanted);
  }

  // The model is automatic, and follows the language, unless the visitor has chosen one other than the default.
  setAutomatic(isAutomatic) {
    this.isAutomatic = isAutomatic;
    Store.saveValue("automatic model", isAutomatic);
  }

  // Lists the models for a language, and switches an automatic model to the server's choice. "" means no language.
  async setLanguage(language) {
    const attempt = (this.languageAttempt = {});
    this.language = language;
    if (!this.model) return;
    this.listModels();
    const suits = language ? this.model.languages.includes(language) : this.model.name === this.defaultName;
    if (suits || !this.isAutomatic) return;
    const { name } = await Server.json("model_for", { language }).catch(() => ({}));
    if (attempt !== this.languageAttempt || !this.isAutomatic || !name || name === this.model.name) return;
    this.chosen[name] ??= byId("voice").value; // Another language of the same family has the same voices.
    this.setAutomatic(true);
    this.listModels(name);
    this.choose(name);
  }

  show() {
    const { name, family, voices, licence, terms } = this.model;
    showMessage(byId("terms"), terms, "wait");
    Object.assign(byId("licence"), { href: licence ?? "", hidden: !licence });
    const own = this.own.filter((voice) => voice.family === family).map(({ id }, at) => [id, `Your voice ${at + 1}`]);
    const pairs = [...own, ...voices];
    setOptions(byId("voice"), pairs, pairs.some(([value]) => value === this.chosen[name]) ? this.chosen[name] : voices[0]?.[0]);
    this.form.setVoiceNames(voices.map(([name]) => name));
    for (const listener of this.onChange) listener(this);
  }

  // Loads a model. If the visitor has chosen another one in the meantime, the response is ignored.
  async choose(name) {
    const choice = (this.choice = {});
    const { download } = this.model;
    this.show();
    showMessage(byId("model-note"));
    await new Promise((resolve) => setTimeout(resolve, Voices.DEBOUNCE_MS));
    if (choice !== this.choice) return;
    const size = download ? ` On first use, the server downloads ${(download / 1e9).toFixed(1)} GB.` : "";
    showMessage(byId("model-note"), `Loading ${name}…${size}`);
    const error = await Server.send("model", { name }).then(() => null, (error) => error);
    if (choice !== this.choice) return;
    if (error && name !== this.lastLoaded) {
      this.listModels(this.lastLoaded);
      this.show();
      return showMessage(byId("model-note"), `${error.message} Switched back to ${this.lastLoaded}.`, "error");
    }
    this.lastLoaded = name;
    showMessage(byId("model-note"), error?.message, "error");
    this.refresh(); // Whether a model can clone is known only once it is loaded.
  }

  // Adds a voice that the server knows as `name`. The clip is stored too, because a restart clears the server's clones.
  add(model, name, clip, transcript) {
    const voice = { id: `own/${newId()}`, model: model.name, family: model.family, name, clip, transcript };
    this.own.push(voice);
    Store.put(`voice/${voice.id}`, voice);
    this.chosen[model.name] = voice.id;
    this.show();
  }

  // Runs `work` with the server's name for a voice. If the server has lost a visitor's voice, it is cloned again.
  async withVoice(id, work) {
    const voice = this.own.find((each) => each.id === id);
    try {
      return await work(voice?.name ?? id);
    } catch (error) {
      if (!voice || error.option !== "voice" || Store.closed) throw error;
    }
    const { model, clip, transcript } = voice;
    voice.name = (await Server.json("clone", Server.form({ model, clip, transcript, consent: true }))).name;
    Store.put(`voice/${voice.id}`, voice);
    return work(voice.name);
  }
}
