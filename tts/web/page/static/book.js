// The open document. It hides the visitor's own text until it is closed, and never overwrites it.
class Book {
  onChange = []; // These functions are called after the visitor opens or closes a document.

  // `onChapterClick` receives the chapter's index.
  constructor(form, voices, onChapterClick) {
    Object.assign(this, { form, voices, onChapterClick, opened: null, number: 0 });
    setUpFilePicker(byId("open"), byId("document"), CONFIG.documents, (file) => this.open(file));
    byId("open").title = CONFIG.documents.join(", ");
    byId("close-book").addEventListener("click", () => this.close());
    byId("edit").addEventListener("click", () => {
      form.replaceText(this.opened.chapters[this.number].text);
      this.close();
    });
    byId("speed").addEventListener("change", () => this.opened && this.show(this.opened, this.number));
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
    const name = this.language && new Intl.DisplayNames("en", { type: "language" }).of(this.language);
    updateText(byId("language").options[0], name ? `${name} (declared)` : Form.DEFAULT_LANGUAGE_LABEL);
  }

  async restore() {
    const opened = await Store.get("book");
    if (opened && !this.opened) this.show(opened);
  }

  // Uploads and shows a document. Returns false if that fails, or if a later call has superseded this one.
  async open(file, keep = []) {
    const [note, attempt] = [byId("source-note"), (this.attempt = {})];
    try {
      if (sizeError(file)) throw new RequestError(`${sizeError(file)} Split it, or save it without its images.`);
      showMessage(note, `Opening ${file.name}…`);
      const found = await Server.json("document", Server.form({ file, keep: keep.join(" ") }));
      if (attempt !== this.attempt) return false;
      const current = file === this.opened?.file ? this.opened.chapters[this.number].title : null;
      const opened = { ...found, title: found.title || file.name, id: newId(), file, keep };
      this.show(opened, found.chapters.findIndex(({ title }) => title === current));
      Store.put("book", opened);
      for (const listener of this.onChange) listener();
      showMessage(note, `Opened ${file.name}. Press Speak${found.chapters.length > 1 ? ", or choose a chapter" : ""}.`);
      note.scrollIntoView({ block: "nearest" });
      return true;
    } catch (error) {
      if (attempt !== this.attempt) return false;
      if (this.opened) this.show(this.opened, this.number); // This resets the checkboxes.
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

  show(opened, number = -1) {
    this.opened = opened;
    this.showLanguage();
    byId("book").hidden = byId("edit").hidden = !opened;
    byId("draft").hidden = byId("examples").hidden = Boolean(opened);
    if (!opened) return;
    const { title, author, chapters, notice, omissions, keep, file } = opened;
    const seconds = ({ text }) => (text.length * CONFIG.secondsPerCharacter) / this.form.options.speed;
    const all = formatTime(chapters.reduce((total, chapter) => total + seconds(chapter), 0));
    updateText(byId("book-title"), title);
    updateText(byId("book-facts"), [author, chapters.length > 1 && `${chapters.length} chapters`, `about ${all}`].filter(Boolean).join(" · "));
    const rows = chapters.map((chapter, at) => {
      const cells = [createElement("span", { dir: "auto" }, chapter.title), createElement("span", {}, formatTime(seconds(chapter)))];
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
    this.select(number >= 0 ? number : Math.max(0, chapters.findIndex(({ matter }) => matter === "body")));
  }

  // Marks the current chapter. Only that one is a tab stop, and the arrow keys reach the others.
  select(number) {
    const list = byId("chapters");
    const [old, button] = [list.querySelector("[aria-current]"), list.children[number].firstChild];
    this.number = number;
    if (old === button) return;
    if (old) Object.assign(old, { ariaCurrent: null, tabIndex: -1 });
    Object.assign(button, { ariaCurrent: "true", tabIndex: 0 });
    const top = button.offsetTop - list.scrollTop;
    if (top < 0 || top + button.offsetHeight > list.clientHeight) list.scrollTop = button.offsetTop - list.clientHeight / 3;
  }
}
