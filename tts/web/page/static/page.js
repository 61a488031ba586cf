// The entry point, which creates the components and connects them.
const form = new Form();
const voices = new Voices(form);
const player = new Player(voices, speak);
const book = new Book(form, voices, playChapter);
new Cloning(voices);
setUpDesign(form, voices);
setUpForget(voices, player);
listenToKeys(player);
listenToMediaKeys(player);

let modelSwitch; // It resolves once the model suits the language.
const isPlayingBook = () => Boolean(book.opened) && player.session?.timeline.book === book.opened.id;

function timelineOfBook() {
  const { id, title, chapters } = book.opened;
  return new Timeline({ book: id, title, chapters, options: book.options });
}

// Whether a timeline was generated with the form's current options. A blank seed matches any seed.
function matchesForm({ options }) {
  return Object.entries(book.options).every(([name, value]) => value === options[name] || (name === "seed" && !value));
}

// In a book, Speak continues from the current sentence, with the current options.
async function speak() {
  PlaybackScheduler.unlockAudio();
  await modelSwitch;
  const isTooLong = !book.opened && codePointLength(form.text) > CONFIG.maxCharacters;
  if (isTooLong && !(await book.open(new File([form.text], "Your text.md")))) return;
  if (!book.opened) return player.speak(new Timeline({ chapters: [{ title: "", text: form.text }], options: form.options }));
  const { session } = player;
  const timeline = timelineOfBook();
  if (!isPlayingBook() || session.scheduler.finished) return player.speak(timeline, timeline.chapters[book.number].first);
  const charIndex = session.scheduler.position.segment?.from ?? session.charIndex;
  if (matchesForm(session.timeline)) resumeFrom(charIndex);
  else player.speak(timeline, charIndex);
}

async function playChapter(number) {
  PlaybackScheduler.unlockAudio();
  await modelSwitch;
  const timeline = isPlayingBook() && matchesForm(player.session.timeline) ? player.session.timeline : timelineOfBook();
  if (timeline === player.session?.timeline) resumeFrom(timeline.chapters[number].first);
  else player.speak(timeline, timeline.chapters[number].first);
}

function resumeFrom(charIndex) {
  player.seek({ charIndex }, true);
  player.reveal();
}

// A language that the visitor has chosen overrides the document's.
function followLanguage() {
  modelSwitch = voices.setLanguage(byId("language").value || (book.opened?.languages?.[voices.defaultName] ?? ""));
}

byId("language").addEventListener("change", followLanguage);
book.onChange.push(followLanguage);
byId("speak").addEventListener("click", speak);
byId("stop").addEventListener("click", () => player.stop());
player.onDraw.push(({ session }) => isPlayingBook() && book.select(session.timeline.chapters.indexOf(session.chapter)));
voices.onChange.push(() => book.showLanguage());
voices.onChange.push(({ status }) => player.session?.prefetcher.status || player.view.drawStatus(status));

const ready = Promise.all([voices.start(), book.restore().then(() => player.restore())]).then(followLanguage);
window.shiftvoice = { player, ready, Prefetcher, Timeline, Server, Store }; // The tests and benchmarks use this.
