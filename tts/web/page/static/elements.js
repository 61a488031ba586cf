// Helpers for the markup. Gradio gives these scripts `element`, which holds it.
// Whatever comes from the visitor or the server is set as text, never as HTML.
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

// Says something beside the control that it is about. An error is brought on screen.
function showMessage(note, text, kind = "") {
  text ??= "";
  if (note.textContent === text && note.dataset.kind === kind) return;
  Object.assign(note, { textContent: text, hidden: !text });
  note.dataset.kind = kind;
  if (text && kind === "error") note.scrollIntoView({ block: "nearest" });
}

// Keeps `wanted` chosen if it is among the [value, label] pairs.
function setOptions(select, pairs, wanted = select.value) {
  const shown = [...select.options].map((option) => [option.value, option.text]);
  if (String(shown) !== String(pairs)) select.replaceChildren(...pairs.map(([value, label]) => new Option(label, value)));
  select.selectedIndex = Math.max(0, pairs.findIndex(([value]) => value === wanted));
}

function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 600_000); // the browser may first ask where to put it
}

function formatTime(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const pad = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${pad(minutes)}:${pad(rest)}` : `${minutes}:${pad(rest)}`;
}
