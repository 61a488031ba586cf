// The open document. It hides the visitor's own text until it is closed, and never overwrites it.
class Book {
  onChange = []; // These functions are called after the visitor opens or closes a document.

  // `onChapterClick` receives the chapter's index.
  constructor(form, voices, onChapterClick) {
    Object.assign(this, { form, voices, onChapterClick, opened: null, place: null, hasPlace: false });
    setUpFilePicker(byId("open"), byId("document"), CONFIG.documents, (file) => this.open(file));
    byId("open").title = CONFIG.documents.join(", ");
    byId("close-book").addEventListener("click", () => this.close());
    byId("edit").addEventListener("click", () => {
      form.replaceText(this.opened.chapters[this.place.number].text);
      this.close();
    });
    byId("speed").addEventListener("change", () => this.opened && this.show(this.opened, this.place));
    const source = byId("source");
    for (const kind of ["dragover", "dragleave", "drop"]) {
      source.addEventListener(kind, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        source.classList.toggle("sv-dropping", kind === "dragover");
        if (kind === "drop") this.open(event.dataTransfer.files[0]);
      });
    }
  }

  // The language that the document declares, or "" if the model that the visitor has chosen ignores that.
  get language() {
    const { isAutomatic, defaultName } = this.voices;
    return this.opened?.languages?.[isAutomatic ? defaultName : byId("model").value] ?? "";
  }

  // The form's options. A language that the visitor has chosen overrides the document's.
  get options() {
    const { options } = this.form;
    return { ...options, language: options.language || this.language };
  }

  // Only the label of the blank choice changes, so the document's language is never saved with the form.
  showLanguage() {
    const { options } = byId("language");
    const { isAutomatic, model, models, defaultName } = this.voices;
    const [usual] = (isAutomatic ? models.find(({ name }) => name === defaultName) : model)?.languages ?? [];
    const label = model?.languages.length === 1 && usual ? `${languageName(usual)} (default)` : "Default";
    updateText(options[0], this.language ? `${languageName(this.language)} (declared)` : label);
    byId("language-field").hidden = options.length <= 2 && !this.language;
  }

  async restore() {
    const opened = await Store.get("book");
    if (opened && !this.opened) this.show(opened);
  }

  // Uploads and shows a document. Returns false if that fails, or if a later call has superseded this one.
  async open(file, keep = []) {
    const isForAudiobook = !byId("audiobook-view").hidden;
    const [note, attempt] = [byId(isForAudiobook ? "audiobook-source-note" : "source-note"), (this.attempt = {})];
    const isSameFile = Boolean(this.opened) && file === this.opened.file;
    try {
      if (file && sizeError(file)) throw new RequestError(`${sizeError(file)} Split it, or save it without its images.`);
      showMessage(note, `Opening ${file?.name ?? "the document"}…`);
      file = await readFile(file);
      const { key, ...found } = await Server.json("document", Server.form({ file, keep: keep.join(" ") }));
      if (attempt !== this.attempt) return false;
      // The same text gets the same id, so that its speech is still of use after the book has been closed and reopened.
      const id = [key, keep, found.chapters.map(({ text }) => text.length)].join("/");
      const opened = { ...found, title: found.title || file.name, id, file, keep };
      this.show(opened, isSameFile ? Places.find(opened.chapters, Places.describe(this.opened.chapters, this.place)) : null);
      Store.put("book", opened);
      for (const listener of this.onChange) listener();
      const advice = `Press Speak${this.hasPlace ? " to continue from your place" : ""}${found.chapters.length > 1 ? ", or choose a chapter" : ""}.`;
      showMessage(note, isForAudiobook ? "" : `Opened ${file.name}. ${advice}`);
      note.scrollIntoView({ block: "nearest" });
      return true;
    } catch (error) {
      if (attempt !== this.attempt) return false;
      if (this.opened) this.show(this.opened, this.place); // This resets the checkboxes.
      showMessage(note, error.message, "error");
      return false;
    }
  }

  close() {
    this.attempt = null;
    this.show(null);
    Store.delete("book");
    for (const listener of this.onChange) listener();
    showMessage(byId("source-note"));
  }

  secondsOf({ text }) {
    return (text.length * CONFIG.secondsPerCharacter) / this.form.options.speed;
  }

  factsOf(chapters) {
    const seconds = chapters.reduce((total, chapter) => total + this.secondsOf(chapter), 0);
    return [this.opened.author, chapters.length > 1 && `${chapters.length} chapters`, `about ${formatTime(seconds)}`].filter(Boolean).join(" · ");
  }

  // Without a `place`, this goes to the stored one, or else to the first chapter of the body.
  show(opened, place = null) {
    this.opened = opened;
    this.showLanguage();
    for (const id of ["book", "edit", "left-out", "omissions"]) byId(id).hidden = !opened;
    byId("draft").hidden = byId("examples").hidden = Boolean(opened);
    if (!opened) return;
    const { title, chapters, notice, omissions, keep, file } = opened;
    updateText(byId("book-title"), title);
    updateText(byId("book-facts"), this.factsOf(chapters));
    const rows = chapters.map((chapter, at) => {
      const cells = [createElement("span", { dir: "auto" }, chapter.title), createElement("span", {}, formatTime(this.secondsOf(chapter)))];
      const button = createElement("button", { type: "button", tabIndex: -1, onclick: () => this.onChapterClick(at) }, ...cells);
      button.dataset.matter = chapter.matter;
      return createElement("li", {}, button);
    });
    byId("chapters").replaceChildren(...rows);
    byId("chapters").onkeydown = (event) => {
      const row = event.target.closest("li")?.[{ ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key]];
      if (row) row.firstChild.focus(event.preventDefault());
    };
    updateText(byId("left-out"), notice);
    const boxes = Object.entries(omissions).map(([kind, label]) => {
      const onchange = () => this.open(file, [...byId("omissions").querySelectorAll(":checked")].map(({ value }) => value));
      const box = createElement("input", { type: "checkbox", value: kind, checked: keep.includes(kind), onchange });
      return createElement("label", { className: "sv-check" }, box, `Keep ${label}`);
    });
    byId("omissions").replaceChildren(...boxes);
    const stored = Places.load(opened);
    this.hasPlace = Boolean(stored);
    this.place = place ?? stored ?? { number: Math.max(0, chapters.findIndex(({ matter }) => matter === "body")), offset: 0 };
    this.select(this.place.number);
  }

  moveTo(place) {
    if (this.hasPlace && place.number === this.place.number && place.offset === this.place.offset) return;
    Object.assign(this, { place, hasPlace: true });
    Places.save(this.opened, place);
    this.select(place.number);
  }

  // Marks the current chapter. Only that one is a tab stop, and the arrow keys reach the others.
  select(number) {
    const list = byId("chapters");
    const [old, button] = [list.querySelector("[aria-current]"), list.children[number].firstChild];
    if (old === button) return;
    if (old) Object.assign(old, { ariaCurrent: null, tabIndex: -1 });
    Object.assign(button, { ariaCurrent: "true", tabIndex: 0 });
    const top = button.offsetTop - list.scrollTop;
    if (top < 0 || top + button.offsetHeight > list.clientHeight) list.scrollTop = button.offsetTop - list.clientHeight / 3;
  }
}
