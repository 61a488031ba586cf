// Remembers the reader's place in each book. All tabs share these. A place is { number, offset } within a chapter.
// It is stored with the chapter's title and the words there, because the Keep boxes can move both of those numbers.
class Places {
  static EXCERPT_CHARACTERS = 60;

  static keyOf({ title, author, file }) {
    return `place in/${title}/${author}/${file?.size}`;
  }

  static save(book, place) {
    Store.saveShared(Places.keyOf(book), Places.describe(book.chapters, place));
  }

  static load(book) {
    const description = Store.loadShared(Places.keyOf(book));
    return description && Places.find(book.chapters, description);
  }

  static describe(chapters, { number, offset }) {
    const { title, text } = chapters[number];
    const occurrence = chapters.slice(0, number).filter((chapter) => chapter.title === title).length;
    return { title, occurrence, offset, excerpt: Array.from(text).slice(offset, offset + Places.EXCERPT_CHARACTERS).join("") };
  }

  // Returns the place that best fits a description, or null.
  static find(chapters, { title, occurrence, offset, excerpt }) {
    const named = chapters.filter((chapter) => chapter.title === title)[occurrence];
    const chapter = [named, ...chapters].find((each) => each?.text.includes(excerpt)) ?? named;
    if (!chapter) return null;
    const { text } = chapter;
    let best = null;
    for (let at = text.indexOf(excerpt); at >= 0 && excerpt; at = text.indexOf(excerpt, at + 1)) {
      const found = codePointLength(text.slice(0, at));
      if (best === null || Math.abs(found - offset) < Math.abs(best - offset)) best = found;
      if (found >= offset) break;
    }
    return { number: chapters.indexOf(chapter), offset: best ?? Math.min(offset, codePointLength(text) - 1) };
  }
}
