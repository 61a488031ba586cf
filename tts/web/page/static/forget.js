// "Forget them": erases the visitor's work in this browser and their clones on the server, and reloads every open tab.
function setUpForget(voices, player) {
  // The server's names for the clones stay in storage until it has deleted them, so a failed request can be repeated.
  const PENDING_KEY = "clones that shiftvoice must delete";
  const storage = Store.storages().at(-1);
  const clones = new Set(JSON.parse(storage?.getItem(PENDING_KEY) ?? "[]"));

  async function deleteClones() {
    if (!clones.size) return;
    storage?.setItem(PENDING_KEY, JSON.stringify([...clones]));
    await Server.send("forget", { names: [...clones] });
    storage?.removeItem(PENDING_KEY);
  }

  async function erase() {
    player.stop();
    const stored = Store.all("voice/"); // This includes the voices from other tabs.
    await Store.forget();
    for (const { name } of [...voices.own, ...(await stored)]) clones.add(name);
    await deleteClones();
  }

  deleteClones().catch(() => {}); // If this fails too, the next visit tries again.

  byId("forget").addEventListener("click", () => {
    if (!confirm("Forget your text, document, voices and last speech, in every tab?")) return;
    const failure = "Your work is erased from this browser's storage, but the server still has your cloned voices. Press Forget them again.";
    erase().then(() => location.reload(), () => showMessage(byId("forget-note"), failure, "error"));
  });

  // `pageshow` covers a page that the Back button restores from memory.
  for (const kind of ["storage", "pageshow"]) {
    addEventListener(kind, () => {
      if (Store.closed && !Store.erased) erase().catch(() => {}).then(() => location.reload());
    });
  }
}
