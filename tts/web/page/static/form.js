// The text and the options. They are saved on every change, and Undo restores a text that was replaced.
class Form {
  static EXAMPLES = {
    "A story": () =>
      "The lighthouse keeper climbed the stairs one last time. Below him, the harbor lay silver and still. " +
      "He lit the great lamp, and far out at sea, a small boat turned for home.",
    "Numbers and dates": () =>
      "Dr. Okafor's train leaves at 7:05 a.m. on March 3, 2027. The ticket costs $12.50, and the 42 km trip takes 25-30 minutes.",
    "A chat reply": () =>
      "## Quick pancakes 🥞\n\nYou need **three** things:\n\n- 2 eggs\n- 150 g of flour\n- 300 ml of milk\n\nWhisk, wait [pause 1s] and fry.",
    "A dialogue": ([one, other = one]) =>
      `[voice ${one}] Did you hear that? [voice ${other}] Only the wind. [pause 700ms] [voice ${one}] The wind doesn't knock.`,
  };
  static MAX_DRAFTS = 20;
  static PLAYBACK_SPEEDS = [0.75, 1, 1.25, 1.5, 1.75, 2];
  static PLAYBACK_FIELDS = ["playback_speed", "volume", "format", "sample_rate"];

  onChange = []; // These functions are called after any change.
  onEdit = []; // These are called after the visitor changes the text or a speech option.

  constructor() {
    setOptions(byId("playback_speed"), Form.PLAYBACK_SPEEDS.map((speed) => [String(speed), `${speed}×`]), "1");
    setOptions(byId("format"), Object.keys(CONFIG.suffixes).map((name) => [name, name]));
    setOptions(byId("sample_rate"), [["", "own rate"], ...CONFIG.rates.map((rate) => [String(rate), `${rate / 1000} kHz`])]);
    Object.assign(byId("speed"), { min: CONFIG.speeds[0], max: CONFIG.speeds[1], value: 1 });
    this.fields = [...element.querySelectorAll("[name]")];
    this.voiceNames = [];
    this.saved = Store.loadValue("form") ?? { text: Form.EXAMPLES["A story"]() };
    const { language } = this.saved; // The other languages are listed once the model is known.
    setOptions(byId("language"), [["", ""], ...(language ? [[language, language]] : [])]);
    this.drafts = Store.loadValue("drafts") ?? [];
    for (const field of this.fields) if (field.name in this.saved) field[Form.valueProperty(field)] = this.saved[field.name];

    for (const [label, example] of Object.entries(Form.EXAMPLES)) {
      const onclick = () => this.replaceText(example(this.voiceNames));
      byId("examples").append(createElement("button", { type: "button", className: "sv-chip", onclick }, label));
    }
    byId("undo").addEventListener("click", () => this.undo());
    this.tabTexts = new TabTexts(this.text);
    byId("other-text").addEventListener("click", () => this.restoreOtherText());
    element.addEventListener("input", ({ target: { name } }) => name && this.save(!Form.PLAYBACK_FIELDS.includes(name)));
    addEventListener("pagehide", () => this.tabTexts.save(this.isDraft ? this.text : ""));
    addEventListener("focus", () => this.drawOtherText());
    this.drawOtherText();
    this.draw();
  }

  static valueProperty = (field) => (field.type === "checkbox" ? "checked" : "value");

  get text() {
    return byId("text").value;
  }

  // Whether the text is the visitor's own, and so must be kept for Undo.
  get isDraft() {
    return this.text.trim() && !Object.values(Form.EXAMPLES).some((example) => example(this.voiceNames) === this.text);
  }

  // The options, as the fields of a request. A temperature that is not a number is sent as text, for the server to
  // refuse.
  get options() {
    const { voice, model, seed, instructions, language, speed, temperature, normalize, pronunciations } = this.values();
    const parsed = temperature.trim() ? Number(temperature.replace(",", ".")) : null;
    const numbers = { speed: Number(speed), temperature: Number.isFinite(parsed ?? 0) ? parsed : temperature };
    const texts = {
      seed: seed.trim().replace(/^0+(?=\d)/, ""), // The server reports the seed that it used without leading zeros.
      instructions: byId("instructions-field").hidden ? "" : instructions,
    };
    return { voice, model, ...texts, language, normalize, pronunciations, ...numbers };
  }

  values() {
    const filled = this.fields.filter((field) => field.options?.length !== 0); // Some lists may not have loaded yet.
    return { ...this.saved, ...Object.fromEntries(filled.map((field) => [field.name, field[Form.valueProperty(field)]])) };
  }

  save(isEdit = false) {
    Store.saveValue("form", this.values());
    this.tabTexts.save(this.isDraft ? this.text : "");
    this.draw();
    for (const listener of [...(isEdit ? this.onEdit : []), ...this.onChange]) listener();
  }

  setField(name, value) {
    byId(name).value = value;
    this.save(true);
  }

  draw() {
    const count = codePointLength(this.text);
    const remark = count > CONFIG.maxCharacters ? ", which will open as a document" : "";
    updateText(byId("count"), `${count.toLocaleString("en")} character${count === 1 ? "" : "s"}${remark}`);
    updateText(byId("speed-shown"), `${Number(byId("speed").value).toFixed(2)}×`);
    byId("undo").hidden = !this.drafts.length;
  }

  get otherText() {
    return this.tabTexts.others().find(({ text }) => text !== this.text);
  }

  drawOtherText() {
    const other = this.otherText;
    const textContent = `Restore from another tab: “${Array.from(other?.text.trim().slice(0, 60) ?? "").slice(0, 20).join("")}…”`;
    Object.assign(byId("other-text"), { hidden: !other, textContent });
  }

  restoreOtherText() {
    const other = this.otherText;
    if (other) {
      this.replaceText(other.text);
      Store.saveShared(other.key);
    }
    this.drawOtherText();
  }

  replaceText(text) {
    if (this.isDraft && text !== this.text) this.drafts = [...this.drafts, this.text].slice(-Form.MAX_DRAFTS);
    this.setText(text);
  }

  // The current text becomes the oldest draft, so that Undo does not lose it.
  undo() {
    const draft = this.drafts.pop();
    if (this.isDraft) this.drafts.unshift(this.text);
    this.setText(draft);
  }

  setText(text) {
    Store.saveValue("drafts", this.drafts);
    this.setField("text", text);
  }

  // The dialogue example names voices, so it is rewritten when the model changes.
  setVoiceNames(names) {
    const dialogue = Form.EXAMPLES["A dialogue"];
    const wasDialogue = this.text === dialogue(this.voiceNames);
    this.voiceNames = names.filter((name) => !/[\s[\]:=]/.test(name));
    if (wasDialogue && this.voiceNames.length) byId("text").value = dialogue(this.voiceNames);
    this.save();
  }
}
