// Keeps the text of each tab in the storage that all tabs share, so that it can be restored after that tab has closed.
class TabTexts {
  static PREFIX = "text/";
  static MAX_TEXTS = 10;

  // A copy of `text` needs no record, because this tab now holds it.
  constructor(text) {
    this.key = TabTexts.PREFIX + newId();
    this.others().forEach((other, at) => (other.text === text || at >= TabTexts.MAX_TEXTS) && Store.saveShared(other.key));
  }

  // Returns the other tabs' texts, the most recent first.
  others() {
    const records = Store.sharedEntries(TabTexts.PREFIX).map(([key, record]) => ({ key, ...record }));
    return records.filter(({ key }) => key !== this.key).sort((one, other) => other.savedAt - one.savedAt);
  }

  // A blank text removes the record.
  save(text) {
    Store.saveShared(this.key, text ? { text, savedAt: Date.now() } : undefined);
  }
}
