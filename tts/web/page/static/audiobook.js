// The Audiobook view: the open book, its voices and hard words, and the button that starts the server's job.
class AudiobookView {
  static WORDS_AT_A_TIME = 25;
  static SAME_AS_NARRATOR = { id: "", title: "The narrator", description: "One voice reads everything" };

  constructor({ form, voices, player, book, picker, previews, corrections }) {
    Object.assign(this, { form, voices, book, picker, previews, corrections, jobs: new AudiobookJobs() });
    byId("audiobook-open").addEventListener("click", () => byId("document").click());
    byId("choose-dialogue").addEventListener("click", () => this.chooseDialogueVoice());
    byId("more-words").addEventListener("click", () => this.showMoreWords());
    setUpAsyncButton(byId("make"), byId("make-note"), "Sending the book…", () =>
      this.make().catch((error) => {
        if (PlayerView.FIELDS.includes(error.option)) player.showRefusal(error); // This marks the option's field.
        throw error;
      }),
    );
    for (const listeners of [voices.onChange, book.onChange, form.onChange]) listeners.push(() => this.draw());
    const space = window.gradio_config.space_id;
    const download = space ? `git clone https://huggingface.co/spaces/${space} shiftvoice\ncd shiftvoice` : "# In a copy of Shiftvoice's source code:";
    updateText(byId("local-commands"), `${download}\npip install -r requirements.txt\npython app.py`);
  }

  // The dialogue voice, which must be one of the narrator's model.
  get dialogueVoice() {
    const id = byId("dialogue_voice").value;
    return this.voices.voicesOf(this.voices.model).find((voice) => voice.id === id && id !== this.voices.voice.id);
  }

  show() {
    this.draw();
    if (this.voices.makesAudiobooks) this.jobs.refresh();
  }

  draw() {
    const [{ opened }, { model, makesAudiobooks }] = [this.book, this.voices];
    if (byId("audiobook-view").hidden || !model) return;
    byId("audiobook-elsewhere").hidden = makesAudiobooks;
    byId("audiobook-steps").hidden = !makesAudiobooks;
    for (const step of element.querySelectorAll("[data-needs-book]")) step.hidden = !opened;
    const body = opened?.chapters.filter(({ matter }) => matter === "body");
    const facts = opened && `${opened.title} · ${this.book.factsOf(body)}${body.length < opened.chapters.length ? ", without the front and back matter" : ""}`;
    updateText(byId("audiobook-book"), facts ?? "EPUB, PDF, Word, HTML, Markdown or text. You get one .m4b file with chapters.");
    if (!opened || !makesAudiobooks) return;
    drawVoice(byId("choose-narrator"), this.voices.voice, "Change");
    drawVoice(byId("choose-dialogue"), this.dialogueVoice ?? AudiobookView.SAME_AS_NARRATOR, "Change");
    byId("dialogue-field").hidden = this.voices.voicesOf(model).length < 2;
    const key = [opened.id, model.name, this.book.options.language].join();
    if (key !== this.wordsKey) this.findWords((this.wordsKey = key));
  }

  chooseDialogueVoice() {
    this.picker.open({
      title: "Choose the voice for dialogue",
      models: [this.voices.model],
      selected: this.dialogueVoice?.id ?? "",
      language: this.book.options.language,
      first: AudiobookView.SAME_AS_NARRATOR,
      onChoose: (_, id) => this.form.setField("dialogue_voice", id),
    });
  }

  async send(route, fields) {
    const { file, keep } = this.book.opened;
    const body = Server.form({ file: await readFile(file), fields: JSON.stringify({ keep, ...fields }) });
    return Server.json(`audiobooks/${route}`, body);
  }

  async findWords(key) {
    const note = byId("words-note");
    byId("hard-words").replaceChildren();
    byId("more-words").hidden = true;
    showMessage(note, "Looking for hard words. A long book takes about 15 seconds…");
    const { model, language } = this.book.options;
    try {
      const words = await this.send("words", { request: { model, language } });
      if (key !== this.wordsKey) return;
      this.words = words;
      showMessage(note, words.length ? "" : "This book has no unusual words.");
      await this.showMoreWords();
    } catch (error) {
      if (key !== this.wordsKey) return;
      showMessage(note, error.message, "error");
      note.append(" ", createElement("button", { type: "button", className: "sv-link", onclick: () => this.findWords(key) }, "Try again"));
    }
  }

  async showMoreWords() {
    const [spokenOf, list] = [await this.corrections.lookUp(), byId("hard-words")];
    const next = this.words.slice(list.children.length, list.children.length + AudiobookView.WORDS_AT_A_TIME);
    list.append(...next.map((word) => this.createWordRow(word, spokenOf(word.word))));
    const remaining = this.words.length - list.children.length;
    Object.assign(byId("more-words"), { hidden: !remaining, textContent: `Show more (${remaining} left)` });
  }

  createWordRow({ word, count, ipa, respelling }, spoken) {
    const note = createElement("p", { className: "sv-note", role: "alert", hidden: true });
    const placeholder = respelling || (ipa ? `/${ipa}/` : "");
    const input = createElement("input", { value: spoken, placeholder, ariaLabel: `Say ${word} as`, spellcheck: false, autocapitalize: "none" });
    input.onchange = () => this.corrections.set(word, input.value).then(() => showMessage(note), (error) => showMessage(note, error.message, "error"));
    const listen = this.previews.createButton(`Listen to ${word}`, note, () => this.corrections.requestFor(word, input.value));
    const label = createElement("span", {}, createElement("strong", { dir: "auto" }, word), " ", createElement("span", { className: "sv-hint" }, `${count}×`));
    return createElement("li", {}, listen, label, input, note);
  }

  async make() {
    await this.corrections.queue;
    const invalid = byId("hard-words").querySelector("[data-kind=error]:not([hidden])")?.parentElement.querySelector("strong");
    if (invalid) throw new RequestError(`Correct or clear the entry for ${invalid.textContent} first.`);
    const [{ options, opened }, { voice }, dialogue] = [this.book, this.voices, this.dialogueVoice];
    const isRemake = this.jobs.finishedIds.some((id) => opened.id.startsWith(id));
    if (isRemake && !confirm("This replaces the audiobook that you made of this book, once the new one is complete.")) return;
    const labels = { title: opened.title, voices_label: voice.title + (dialogue ? `, with ${dialogue.title} for dialogue` : "") };
    const submitted = await this.voices.withVoice(options.voice, (voice) =>
      this.voices.withVoice(dialogue?.id ?? "", (dialogue_voice) => this.send("make", { request: { ...options, voice }, dialogue_voice, ...labels })),
    );
    Store.saveShared(AudiobookJobs.OWN_PREFIX + submitted.id, submitted);
    await this.jobs.refresh();
    byId("jobs").scrollIntoView({ block: "nearest" });
  }
}
