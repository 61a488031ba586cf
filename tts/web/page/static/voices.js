// Keeps the model, the voice and the language consistent, and holds the visitor's own voices.
const LANGUAGE_NAMES = new Intl.DisplayNames("en", { type: "language" });
const languageName = (code) => LANGUAGE_NAMES.of(code);
const byName = ([, one], [, other]) => one.localeCompare(other);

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
  }

  get model() {
    return this.models.find(({ name }) => name === byId("model").value);
  }

  get voice() {
    return this.model && this.voicesOf(this.model).find(({ id }) => id === byId("voice").value);
  }

  // Returns the visitor's own voices for a model, and then the server's. Each has an `id` and a `title`.
  voicesOf({ family, voices, locale }) {
    const own = this.own.filter((voice) => voice.family === family);
    const described = own.map(({ id, title }, at) => ({ id, title: title || `Your voice ${at + 1}`, description: "Only in this browser", own: true }));
    return [...described, ...voices.map((voice) => (locale ? { ...voice, language: locale } : voice))];
  }

  // Returns the title of the voice that a tag names, or undefined if the model has no such voice.
  titleOf(name, modelName) {
    const { voices = [] } = this.models.find((model) => model.name === modelName) ?? {};
    return voices.find(({ id }) => id.toLowerCase() === name.replace(/^["'“]|["'”]$/g, "").toLowerCase())?.title;
  }

  async start() {
    const { model, voice } = this.form.saved;
    this.chosen[model] = voice;
    this.language = byId("language").value;
    this.own = await Store.all("voice/");
    while (!(await this.refresh(model))) await new Promise((resolve) => setTimeout(resolve, Voices.RETRY_MS));
    if (this.model.name !== this.lastLoaded) this.choose(this.model.name);
  }

  async refresh(wanted) {
    const choices = await Server.json("choices").catch(() => null);
    if (!choices) return false;
    Object.assign(this, { models: choices.models, status: choices.status, makesAudiobooks: choices.makes_audiobooks });
    this.automaticLanguages = choices.automatic_languages;
    updateText(byId("fallback"), choices.fallback);
    if (!this.models.some(({ name }) => name === this.lastLoaded)) this.lastLoaded = choices.default;
    this.defaultName = choices.default;
    this.listModels(wanted);
    this.isAutomatic ??= this.model.name === this.defaultName || Boolean(Store.loadValue("automatic model"));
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

  // Applies a choice from the picker. `language` is the one under which the voice was listed.
  select(model, id, language) {
    const hasNewModel = model.name !== this.model.name;
    this.chosen[model.name] = id;
    if (hasNewModel) this.setAutomatic(model.name === this.defaultName);
    this.listModels(model.name);
    this.show();
    const isImplied = language === model.languages[0] && byId("language").value !== language;
    this.form.setField("language", (this.language = isImplied ? "" : language));
    if (hasNewModel) this.choose(model.name);
  }

  // Shows the controls that apply to the model.
  show() {
    const { name, voices, licence, terms, languages, variant_languages, takes_instructions } = this.model;
    showMessage(byId("terms"), terms, "wait");
    Object.assign(byId("licence"), { href: licence ?? "", hidden: !licence });
    byId("instructions-field").hidden = !takes_instructions;
    const spoken = new Set([...languages, ...variant_languages, ...(this.isAutomatic ? this.automaticLanguages : [])]);
    setOptions(byId("language"), [["", ""], ...[...spoken].map((code) => [code, languageName(code)]).sort(byName)]);
    const isKnown = this.voicesOf(this.model).some(({ id }) => id === this.chosen[name]);
    byId("voice").value = isKnown ? this.chosen[name] : (voices[0]?.id ?? "");
    this.form.setVoiceNames(voices.map(({ id }) => id));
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
  add(model, name, clip, transcript, title) {
    const voice = { id: `own/${newId()}`, model: model.name, family: model.family, name, clip, transcript };
    this.own.push(voice);
    voice.title = title || this.voicesOf(model).find(({ id }) => id === voice.id).title;
    Store.put(`voice/${voice.id}`, voice);
    this.chosen[model.name] = voice.id;
    this.show();
  }

  rename(id, title) {
    const voice = this.own.find((each) => each.id === id);
    Store.put(`voice/${id}`, Object.assign(voice, { title: title.slice(0, 60) }));
    this.show();
  }

  // The voice stays until the server has deleted it, so that a failed request can be repeated.
  async delete(id) {
    const stored = await Store.get(`voice/${id}`); // Another tab may have cloned it again, under a new name.
    await Server.send("forget", { names: [...this.own.filter((each) => each.id === id), stored].filter(Boolean).map(({ name }) => name) });
    this.own = this.own.filter((each) => each.id !== id);
    await Store.delete(`voice/${id}`);
    this.show();
  }

  // Runs `work` with the server's name for a voice. If the server has lost a visitor's voice, it is cloned again.
  async withVoice(id, work) {
    const voice = this.own.find((each) => each.id === id);
    if (!voice && id?.startsWith("own/")) throw new RequestError("This speech's voice has been deleted. Choose another, and press Speak.");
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
