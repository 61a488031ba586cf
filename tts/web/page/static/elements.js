// Helpers for the DOM. Gradio gives these scripts `element`, which contains the page's markup.
// Anything from the visitor or the server is inserted as text, never as HTML.
const byId = (id) => element.querySelector(`#${id}`);
const byClass = (name) => element.querySelector(`.sv-${name}`);

function createElement(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

function updateText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Shows a message next to its control, or hides it if `text` is empty. An error is scrolled into view.
function showMessage(note, text, kind = "") {
  text ??= "";
  if (note.textContent === text && note.dataset.kind === kind) return;
  Object.assign(note, { textContent: text, hidden: !text });
  note.dataset.kind = kind;
  if (text && kind === "error") note.scrollIntoView({ block: "nearest" });
}

function clearError(note) {
  if (note.dataset.kind === "error") showMessage(note);
}

// Returns a copy of a file in memory. The browser reads a chosen file only when it is used, and it may have moved by then.
async function readFile(file) {
  try {
    return new File([await file.arrayBuffer()], file.name, { type: file.type });
  } catch {
    throw new RequestError(`${file?.name ?? "The file"} cannot be read. It may have been moved or changed, so open it again.`);
  }
}

// Sets the options from [value, label] pairs, and selects `wanted` if it is among them.
function setOptions(select, pairs, wanted = select.value) {
  const shown = [...select.options].map((option) => [option.value, option.text]);
  if (String(shown) !== String(pairs)) select.replaceChildren(...pairs.map(([value, label]) => new Option(label, value)));
  select.selectedIndex = Math.max(0, pairs.findIndex(([value]) => value === wanted));
}

function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 600_000); // The browser may first ask where to save the file.
}

function formatTime(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const pad = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${pad(minutes)}:${pad(rest)}` : `${minutes}:${pad(rest)}`;
}
