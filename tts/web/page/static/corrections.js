// Edits single entries of the pronunciation list, and runs the dialog that fixes the player's chosen word.
class Corrections {
  // `getOptions` returns the current speech options.
  constructor(form, player, previews, getOptions) {
    Object.assign(this, { form, player, previews, getOptions, queue: Promise.resolve() });
    const [dialog, note] = [byId("fix-dialog"), byId("fix-note")];
    byId("fix").addEventListener("click", () => this.open());
    byId("fix-cancel").addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => (previews.stop(), player.focus()));
    dialog.addEventListener("input", () => showMessage(note));
    byId("fix-listen").addEventListener("click", ({ target }) => {
      previews.toggle(target, note, () => this.requestFor(byId("fix-written").value, byId("fix-spoken").value, player.session.timeline.options));
    });
    byId("fix-form").addEventListener("submit", async (event) => {
      event.preventDefault();
      PlaybackScheduler.unlockAudio();
      const [written, before] = [byId("fix-written").value, form.options.pronunciations];
      try {
        await this.set(written, byId("fix-spoken").value);
      } catch (error) {
        return showMessage(note, error.message, "error");
      }
      dialog.close();
      // If the list had other changes since this speech was generated, any sentence may be affected.
      const isOnlyChange = player.session.timeline.options.pronunciations === before;
      player.applyPronunciations(form.options.pronunciations, isOnlyChange ? written : "", this.word.first);
    });
  }

  async open() {
    if (!(this.word = this.player.chosenWord)) return;
    const { text } = this.word;
    this.player.pause();
    byId("fix-written").value = text;
    showMessage(byId("fix-note"));
    byId("fix-spoken").value = "";
    byId("fix-dialog").showModal();
    const spokenOf = await this.lookUp();
    byId("fix-spoken").value ||= spokenOf(text);
  }

  // Resolves to a function that returns a word's entry, or "". An invalid list is reported when it is next used.
  async lookUp() {
    const { entries } = await Server.json("pronunciations", { text: this.form.options.pronunciations }).catch(() => ({ entries: {} }));
    const entryKey = (word) => (word === word.toUpperCase() ? word : word.toLowerCase()); // "US" and "us" are separate entries.
    const byWord = new Map(Object.entries(entries).map(([written, spoken]) => [entryKey(written), spoken]));
    return (word) => byWord.get(entryKey(word)) ?? "";
  }

  // Changes one entry. The changes are made in order, because each starts from the list that the last one left.
  set(written, spoken) {
    const change = this.queue.then(async () => {
      const { text } = await Server.json("pronunciations", { text: this.form.options.pronunciations, written, spoken });
      this.form.setField("pronunciations", text);
    });
    this.queue = change.catch(() => {});
    return change;
  }

  // Returns the request that says a word twice, because a model may clip its first sound.
  requestFor(written, spoken, options = this.getOptions()) {
    return { ...options, text: `${written}, ${written}.`, pronunciations: spoken.trim() ? { [written]: spoken } : "" };
  }
}
