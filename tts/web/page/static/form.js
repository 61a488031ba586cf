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
  static DEFAULT_LANGUAGE_LABEL = "the model's own";

  constructor() {
    setOptions(byId("language"), [["", Form.DEFAULT_LANGUAGE_LABEL], ...CONFIG.languages]);
    setOptions(byId("format"), Object.keys(CONFIG.suffixes).map((name) => [name, name]));
    setOptions(byId("sample_rate"), [["", "own rate"], ...CONFIG.rates.map((rate) => [String(rate), `${rate / 1000} kHz`])]);
    Object.assign(byId("speed"), { min: CONFIG.speeds[0], max: CONFIG.speeds[1], value: 1 });
    this.fields = [...element.querySelectorAll("[name]")];
    this.voiceNames = [];
    this.saved = Store.loadValue("form") ?? { text: Form.EXAMPLES["A story"]() };
    this.drafts = Store.loadValue("drafts") ?? [];
    for (const field of this.fields) if (field.name in this.saved) field[Form.valueProperty(field)] = this.saved[field.name];

    for (const [label, example] of Object.entries(Form.EXAMPLES)) {
      const onclick = () => this.replaceText(example(this.voiceNames));
      byId("examples").append(createElement("button", { type: "button", className: "sv-chip", onclick }, label));
    }
    byId("undo").addEventListener("click", () => this.undo());
    element.addEventListener("input", ({ target }) => target.name && this.save());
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
    return { voice, model, seed, instructions, language, normalize, pronunciations, ...numbers };
  }

  values() {
    const filled = this.fields.filter((field) => field.options?.length !== 0); // Some lists may not have loaded yet.
    return { ...this.saved, ...Object.fromEntries(filled.map((field) => [field.name, field[Form.valueProperty(field)]])) };
  }

  save() {
    Store.saveValue("form", this.values());
    this.draw();
  }

  draw() {
    updateText(byId("speed-shown"), `${Number(byId("speed").value).toFixed(2)}×`);
    byId("undo").hidden = !this.drafts.length;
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
    byId("text").value = text;
    Store.saveValue("drafts", this.drafts);
    this.save();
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
