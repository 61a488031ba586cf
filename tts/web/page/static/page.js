// The entry point, which creates the components and connects them.
const form = new Form();
const voices = new Voices(form);
const player = new Player(voices, speak);
const book = new Book(form, voices, playChapter);
const takes = new Takes(player);
const previews = new Previews(voices, () => player.pause());
const picker = new VoicePicker(voices, previews);
const corrections = new Corrections(form, player, previews, () => book.options);
const audiobook = new AudiobookView({ form, voices, player, book, picker, previews, corrections });
new Cloning(voices);
setUpDesign(form, voices);
setUpForget(voices, player);
listenToKeys(player, corrections);
listenToMediaKeys(player);

const CHANGE_NAMES = { model: "voice", normalize: "clean-up option", pronunciations: "list of pronunciations" };
const LIST_FORMAT = new Intl.ListFormat("en-GB");
let modelSwitch; // It resolves once the model suits the language.
let followed = {}; // This is where `followPlayer` last saw the player.
const isPlayingBook = () => Boolean(book.opened) && player.session?.timeline.book === book.opened.id;

function newTimeline() {
  const { id, title, chapters } = book.opened ?? { chapters: [{ title: "", text: form.text }] };
  return new Timeline({ book: id, title, chapters, options: book.options, voiceTitle: voices.voice?.title });
}

// Returns the names of what has changed since a timeline was generated. A blank seed matches any seed.
function changesSince({ book: id, chapters, options }) {
  const hasSameText = book.opened ? id === book.opened.id : !id && chapters[0].text === form.text;
  const changed = Object.entries(book.options).filter(([name, value]) => value !== options[name] && !(name === "seed" && !value));
  return [...new Set([...(hasSameText ? [] : ["text"]), ...changed.map(([name]) => CHANGE_NAMES[name] ?? name)])];
}

function showChanges() {
  const changes = player.session && !player.pending && voices.model ? changesSince(player.session.timeline) : [];
  byClass("outdated").hidden = !changes.length;
  if (!changes.length) return;
  const list = LIST_FORMAT.format(changes);
  updateText(byClass("outdated").firstChild, `This speech is out of date: the ${list} ${changes.length > 1 ? "have" : "has"} changed.`);
}

// In a book, Speak continues from the reader's place, with the current options.
async function speak() {
  PlaybackScheduler.unlockAudio();
  showView("speak");
  await modelSwitch;
  const isTooLong = !book.opened && codePointLength(form.text) > CONFIG.maxCharacters;
  if (isTooLong && !(await book.open(new File([form.text], "Your text.md")))) return;
  showMessage(byId("source-note"));
  if (!book.opened) return player.speak(newTimeline());
  const { number, offset } = book.place;
  playBookFrom(number, isPlayingBook() && player.session.scheduler.finished ? 0 : offset);
}

async function playChapter(number) {
  PlaybackScheduler.unlockAudio();
  await modelSwitch;
  showMessage(byId("source-note"));
  playBookFrom(number, 0);
}

function playBookFrom(number, offset) {
  const isCurrent = (timeline) => timeline && !changesSince(timeline).length;
  const stored = [player.session?.timeline, ...takes.timelines].find(isCurrent);
  const timeline = stored ?? newTimeline();
  const charIndex = timeline.chapters[number].first + offset;
  if (!stored) return player.speak(timeline, charIndex);
  if (stored !== player.session?.timeline) player.load(stored, charIndex);
  player.seek({ charIndex }, true);
  player.reveal();
}

// The place is the start of the current sentence. Only a move in this tab saves it, because another tab may have moved on.
function followPlayer({ session }) {
  if (!isPlayingBook()) return;
  const { timeline, chapter, sentenceStart } = session;
  const hasMoved = session !== followed.session || sentenceStart !== followed.sentenceStart;
  followed = { session, sentenceStart };
  if (!hasMoved || (session.isUntouched && book.hasPlace)) return;
  book.moveTo({ number: timeline.chapters.indexOf(chapter), offset: sentenceStart - chapter.first });
}

// Moves a player that is at rest to the book's place, which another tab may have changed.
function followBook() {
  if (!isPlayingBook() || !book.hasPlace || player.active.scheduler.playing) return;
  const { timeline, sentenceStart } = player.session;
  const charIndex = timeline.chapters[book.place.number].first + book.place.offset;
  if (sentenceStart !== (timeline.segmentAt(charIndex)?.from ?? charIndex)) player.load(timeline, charIndex);
}

// A language that the visitor has chosen overrides the document's.
function followLanguage() {
  modelSwitch = voices.setLanguage(byId("language").value || (book.opened?.languages?.[voices.defaultName] ?? ""));
}

function chooseVoice() {
  if (!voices.model) return;
  picker.open({
    title: "Choose a voice",
    models: voices.models.filter((model) => !model.is_unavailable || model === voices.model),
    selected: voices.voice.id,
    language: book.options.language,
    onChoose: (model, id, language) => voices.select(model, id, language),
  });
}

function showView(shown) {
  for (const name of ["speak", "audiobook"]) {
    byId(`${name}-view`).hidden = name !== shown;
    byId(`show-${name}`).ariaPressed = String(name === shown);
  }
  // Some options apply to both views, so their controls move to the one that is shown.
  for (const slot of byId(`${shown}-view`).querySelectorAll("[data-slot]:not(:has(*))")) {
    slot.append(element.querySelector(`[data-shared=${slot.dataset.slot}]`));
  }
  Store.saveValue("view", shown);
  if (shown === "audiobook") audiobook.show();
}

for (const id of ["speak", "speak-again"]) byId(id).addEventListener("click", speak);
for (const id of ["choose-voice", "choose-narrator"]) byId(id).addEventListener("click", chooseVoice);
for (const name of ["speak", "audiobook"]) byId(`show-${name}`).addEventListener("click", () => showView(name));
// Opening the audio device takes tens of milliseconds, so it starts while the button is still down.
byId("speak").addEventListener("pointerdown", () => PlaybackScheduler.unlockAudio());
byId("stop").addEventListener("click", () => player.stop());
byId("language").addEventListener("change", followLanguage);
book.onChange.push(followBook, followLanguage);
for (const listeners of [form.onChange, book.onChange]) listeners.push(showChanges);
for (const listeners of [form.onEdit, book.onChange]) listeners.push(() => player.clearErrors());
form.onEdit.push(() => clearError(byId("source-note")), () => clearError(byId("make-note")));
player.onDraw.push(followPlayer, showChanges, ({ active }) => active?.scheduler.playing && previews.stop());
voices.onChange.push(() => book.showLanguage(), () => voices.voice && drawVoice(byId("choose-voice"), voices.voice, "Change"));
voices.onChange.push(({ status }) => player.session?.prefetcher.status || player.view.drawStatus(status));

const ready = Promise.all([voices.start(), book.restore()]).then(() => takes.restore()).then(() => {
  followBook();
  followLanguage();
  if (Store.loadValue("view") === "audiobook") showView("audiobook");
});
window.shiftvoice = { player, ready, Prefetcher, Timeline, Server, Store }; // The tests and benchmarks use this.
