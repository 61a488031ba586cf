// "Forget them": erases the visitor's work in this browser and their clones on the server, and reloads every open tab.
function offerForgetting(voices, player) {
  const clones = new Set(); // the server's names, kept here so that a failed deletion can be tried again

  async function erase() {
    player.stop();
    const stored = Store.all("voice/"); // includes the voices that other tabs made
    await Store.forget();
    for (const { name } of [...voices.own, ...(await stored)]) clones.add(name);
    if (clones.size) await Server.send("forget", { names: [...clones] });
  }

  byId("forget").addEventListener("click", () => {
    if (!confirm("Forget your text, document, voices and last speech, in every tab?")) return;
    const failure = "Your work is erased from this browser's storage, but the server still has your cloned voices. Press Forget them again.";
    erase().then(() => location.reload(), () => tell(byId("forget-note"), failure, "error"));
  });

  // `pageshow` covers a page that the Back button restores from memory.
  for (const kind of ["storage", "pageshow"]) {
    addEventListener(kind, () => {
      if (Store.closed && !Store.erased) erase().catch(() => {}).then(() => location.reload());
    });
  }
}
