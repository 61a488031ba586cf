// "Forget them": erases the visitor's work in this browser and their clones and audiobooks on the server, and reloads every open tab.
function setUpForget(voices, player) {
  // What the server must delete stays in storage until it has done so, so a failed request can be repeated.
  const [CLONES_KEY, AUDIOBOOKS_KEY] = ["clones that shiftvoice must delete", "audiobooks that shiftvoice must delete"];
  const storage = Store.storages().at(-1);
  const [clones, audiobooks] = [CLONES_KEY, AUDIOBOOKS_KEY].map((key) => new Set(JSON.parse(storage?.getItem(key) ?? "[]")));

  async function deleteOnServer() {
    if (!clones.size && !audiobooks.size) return;
    storage?.setItem(CLONES_KEY, JSON.stringify([...clones]));
    storage?.setItem(AUDIOBOOKS_KEY, JSON.stringify([...audiobooks]));
    await Server.send("forget", { names: [...clones] });
    for (const route of audiobooks) await Server.send(route, {});
    for (const key of [CLONES_KEY, AUDIOBOOKS_KEY]) storage?.removeItem(key);
  }

  async function erase() {
    player.stop();
    const stored = Store.all("voice/"); // This includes the voices from other tabs.
    for (const route of AudiobookJobs.ownDeletions()) audiobooks.add(route);
    await Store.forget();
    for (const { name } of [...voices.own, ...(await stored)]) clones.add(name);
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
