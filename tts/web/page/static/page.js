// Joins the parts.
const form = new Form();
const voices = new Voices(form);
const player = new Player(voices, speak);
const book = new Book(form, listenFrom);
new Cloning(voices);
offerDesign(form, voices);
offerForgetting(voices, player);
listenToKeys(player);
listenToMediaKeys(player);

const readsBook = () => Boolean(book.opened) && player.run?.reading.book === book.opened.id;

function readingOfBook() {
  const { id, title, chapters } = book.opened;
  return new Reading({ book: id, title, chapters, options: book.options });
}

// Whether the controls still say what the reading was made with. It has the seed that a blank one was given.
function isAsAsked({ options }) {
  return Object.entries(book.options).every(([name, value]) => value === options[name] || (name === "seed" && !value));
}

// In a book, Speak goes on from the sentence that has been reached, with the controls as they are now.
async function speak() {
  Tape.allowSound();
  if (!book.opened && countOf(form.text) > FACTS.maxCharacters && !(await book.open(new File([form.text], "Your text.md")))) return;
  if (!book.opened) return player.speak(new Reading({ chapters: [{ title: "", text: form.text }], options: form.options }));
  const { run } = player;
  const reading = readingOfBook();
  if (!readsBook() || run.tape.finished) return player.speak(reading, reading.chapters[book.number].first);
  const place = run.tape.position.passage?.from ?? run.place;
  if (isAsAsked(run.reading)) goOnFrom(place);
  else player.speak(reading, place);
}

function listenFrom(number) {
  const reading = readsBook() && isAsAsked(player.run.reading) ? player.run.reading : readingOfBook();
  if (reading === player.run?.reading) goOnFrom(reading.chapters[number].first);
  else player.speak(reading, reading.chapters[number].first);
}

function goOnFrom(place) {
  player.go({ place }, true);
  player.reveal();
}

byId("speak").addEventListener("click", speak);
byId("stop").addEventListener("click", () => player.stop());
player.onDraw.push(({ run }) => readsBook() && book.select(run.reading.chapters.indexOf(run.chapter)));
voices.onChange.push(() => book.showLanguage());
voices.onChange.push(({ status }) => player.run?.maker.status || player.view.status(status));

const ready = Promise.all([voices.start(), book.restore().then(() => player.restore())]);
window.shiftvoice = { player, ready, Maker, Reading, Server, Store }; // for tests and benchmarks
