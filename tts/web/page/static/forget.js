// "Forget them": erases the visitor's work in this browser and their clones and audiobooks on the server, and reloads every open tab.
function setUpForget(voices, player) {
  // The server's names for them stay in storage until it has deleted them, so a failed request can be repeated.
  const PENDING_KEY = "clones that shiftvoice must delete";
  const storage = Store.storages().at(-1);
  const pending = new Set(JSON.parse(storage?.getItem(PENDING_KEY) ?? "[]"));

  async function deleteOnServer() {
    if (!pending.size) return;
    storage?.setItem(PENDING_KEY, JSON.stringify([...pending]));
    const isAudiobook = (name) => name.startsWith("audiobooks/");
    await Server.send("forget", { names: [...pending].filter((name) => !isAudiobook(name)) });
    for (const route of [...pending].filter(isAudiobook)) await Server.send(`${route}/delete`, {});
    storage?.removeItem(PENDING_KEY);
  }

  async function erase() {
    player.stop();
    const stored = Store.all("voice/"); // This includes the voices from other tabs.
    for (const id of AudiobookJobs.ownIds()) pending.add(`audiobooks/${id}`);
    await Store.forget();
    for (const { name } of [...voices.own, ...(await stored)]) pending.add(name);
    await deleteOnServer();
  }

  deleteOnServer().catch(() => {}); // If this fails too, the next visit tries again.

  byId("forget").addEventListener("click", () => {
    if (!confirm("Forget your text, document, voices, speech and audiobooks, in every tab?")) return;
    const failure = "Your work is erased from this browser's storage, but the server still has your cloned voices or audiobooks. Press Forget them again.";
    erase().then(() => location.reload(), () => showMessage(byId("forget-note"), failure, "error"));
  });

  // `pageshow` covers a page that the Back button restores from memory.
  for (const kind of ["storage", "pageshow"]) {
    addEventListener(kind, () => {
      if (Store.closed && !Store.erased) erase().catch(() => {}).then(() => location.reload());
    });
  }
}
