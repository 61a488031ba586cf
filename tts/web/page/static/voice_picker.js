// The dialog in which a visitor hears the voices and chooses one, and renames or deletes their own.

// Fills a button with a voice's initial, name and description, and with `action` if it is given.
function drawVoice(button, { title, language, description, terms }, action) {
  const avatar = createElement("span", { className: "sv-avatar", ariaHidden: "true" }, Array.from(title)[0].toUpperCase());
  avatar.style.setProperty("--hue", Array.from(title).reduce((hash, each) => (hash * 31 + each.codePointAt(0)) % 360, 0));
  const facts = [terms, language && languageName(language), description].filter(Boolean).join(" · ");
  const lines = [createElement("strong", { dir: "auto" }, title), createElement("span", { className: "sv-hint" }, facts)];
  const end = action ? [createElement("span", { className: "sv-strong" }, action)] : [];
  button.replaceChildren(avatar, createElement("span", { className: "sv-grow" }, ...lines), ...end);
  return button;
}

class VoicePicker {
  static MAX_VOICES_OF_MODEL = 40; // One Piper model has 904.

  constructor(voices, previews) {
    Object.assign(this, { voices, previews, dialog: byId("voice-picker") });
    for (const id of ["picker-language", "picker-search"]) byId(id).addEventListener("input", () => this.draw());
    this.dialog.addEventListener("close", () => previews.stop());
    this.dialog.addEventListener("click", ({ target, offsetX, offsetY }) => {
      const isOutside = offsetX < 0 || offsetY < 0 || offsetX > target.clientWidth || offsetY > target.clientHeight;
      if (target === this.dialog && isOutside) this.dialog.close();
    });
  }

  // `onChoose` receives the model, the voice's id and the language. `first` is an extra choice at the top of the list.
  open({ title, models, selected, language, onChoose, first }) {
    Object.assign(this, { models, selected, onChoose, first });
    const spoken = new Set(models.flatMap(({ languages }) => languages));
    const languages = [...spoken].map((code) => [code, languageName(code)]).sort(byName);
    setOptions(byId("picker-language"), languages, spoken.has(language) ? language : this.voices.model.languages[0]);
    byId("picker-language-field").hidden = spoken.size < 2;
    byId("picker-search").value = "";
    updateText(byId("picker-title"), title);
    showMessage(byId("picker-note"));
    this.draw();
    this.dialog.showModal();
    this.dialog.querySelector("[aria-current]")?.focus();
  }

  draw() {
    const [language, search] = [byId("picker-language").value, byId("picker-search").value.trim().toLowerCase()];
    const matches = ({ title, description = "" }) => ` ${title} ${description}`.toLowerCase().includes(` ${search}`);
    const [groups, familiesShown] = [new Map(), new Set()];
    for (const model of this.models.filter(({ languages }) => languages.includes(language))) {
      const all = this.voices.voicesOf(model).filter((voice) => !(voice.own && familiesShown.has(model.family)) && matches(voice));
      const rank = (voice) => (voice.own ? 0 : (voice.language ?? language).startsWith(language) ? 1 : 2);
      const rows = all.sort((one, other) => rank(one) - rank(other)).slice(0, VoicePicker.MAX_VOICES_OF_MODEL);
      const heading = model.is_listed_by_language && model.voices.length === 1 ? model.family : model.label;
      const group = groups.get(heading) ?? groups.set(heading, { model, rows: [], hidden: 0 }).get(heading);
      group.rows.push(...rows.map((voice) => this.createRow(model, voice, language)));
      group.hidden += all.length - rows.length;
      familiesShown.add(model.family);
    }
    const sections = [...groups].filter(([, { rows }]) => rows.length).flatMap(([heading, { model, rows, hidden }]) => {
      const download = model.download && `On first use, the server downloads ${(model.download / 1e9).toFixed(1)} GB.`;
      const remarks = [model.terms, download, hidden && `Search to find ${hidden} more.`].filter(Boolean).join(" ");
      return [createElement("h3", {}, heading), createElement("p", { className: "sv-hint" }, remarks), createElement("ul", {}, ...rows)];
    });
    if (this.first) sections.unshift(createElement("ul", {}, createElement("li", {}, this.createChoice(this.models[0], this.first))));
    byId("picker-list").replaceChildren(...sections);
    if (!sections.length) byId("picker-list").append(createElement("p", { className: "sv-hint" }, "No voice matches that."));
  }

  createChoice(model, voice, language) {
    const button = drawVoice(createElement("button", { type: "button", className: "sv-voice" }), voice);
    if (model.name === this.voices.model.name && voice.id === this.selected) button.ariaCurrent = "true";
    button.onclick = () => (this.dialog.close(), this.onChoose(model, voice.id, language));
    return button;
  }

  createRow(model, voice, language) {
    // Where we have no sentence in the language, the voice says the language's name and counts.
    const text = CONFIG.sampleSentences[language] ?? `${new Intl.DisplayNames(language, { type: "language" }).of(language)}. 1, 2, 3, 4, 5.`;
    const request = { model: model.name, voice: voice.id, language, text };
    const preview = this.previews.createButton(`Preview ${voice.title}`, byId("picker-note"), () => request);
    const actions = voice.own ? [["Rename", () => this.rename(voice)], ["Delete", () => this.delete(voice)]] : [];
    const links = actions.map(([name, onclick]) =>
      createElement("button", { type: "button", className: "sv-link", ariaLabel: `${name} ${voice.title}`, onclick }, name),
    );
    const row = createElement("li", {}, this.createChoice(model, voice, language), ...links, preview);
    Object.assign(row.dataset, { model: model.name, voice: voice.id });
    return row;
  }

  rename({ id, title }) {
    const name = prompt("The voice's name", title)?.trim();
    if (name) this.voices.rename(id, name);
    this.draw();
  }

  async delete({ id, title }) {
    if (!confirm(`Delete the voice ${title} and its clip?`)) return;
    await this.voices.delete(id).then(() => showMessage(byId("picker-note")), (error) => showMessage(byId("picker-note"), error.message, "error"));
    this.draw();
  }
}
