// Lists the audiobooks that the server is making or has made, and polls it while one is in progress.
class AudiobookJobs {
  static POLL_MS = 1000;
  static OWN_PREFIX = "audiobook/"; // "Forget them" deletes the audiobooks that this browser asked for.

  constructor() {
    this.rows = new Map(); // Rows are updated in place, so that their buttons keep the keyboard focus.
    this.finishedIds = [];
  }

  // Returns the routes that delete this browser's audiobooks. They spare one that someone has made again since.
  static ownDeletions() {
    return Store.sharedEntries(AudiobookJobs.OWN_PREFIX).map(([, { id, queued_at }]) => `audiobooks/${id}/delete?queued_at=${queued_at}`);
  }

  async refresh() {
    clearTimeout(this.timer);
    const attempt = (this.attempt = {});
    const jobs = await Server.json("audiobooks").catch(() => null);
    if (attempt !== this.attempt) return;
    showMessage(byId("jobs-note"), jobs ? "" : "The server cannot be reached. Its work continues when it is running again.", "wait");
    if (jobs) this.draw(jobs);
    const isActive = !jobs || jobs.some(({ state }) => ["queued", "running"].includes(state));
    if (isActive && !byId("audiobook-view").hidden) this.timer = setTimeout(() => this.refresh(), AudiobookJobs.POLL_MS);
  }

  draw(jobs) {
    this.finishedIds = jobs.filter(({ has_file }) => has_file).map(({ id }) => id);
    const rows = jobs.map((job) => this.drawRow(this.rows.get(job.id) ?? this.createRow(job), job));
    const list = byId("jobs").querySelector("ol");
    if (rows.length !== list.children.length || rows.some((row, at) => row !== list.children[at])) list.replaceChildren(...rows);
    byId("jobs").hidden = !jobs.length;
  }

  createRow({ id }) {
    const button = (name, action) => createElement("button", { type: "button", className: "sv-chip", onclick: () => this.change(id, action) }, name);
    const href = `${window.gradio_config.root}${CONFIG.routes}/audiobooks/${id}/file`;
    const parts = {
      title: createElement("strong", { className: "sv-grow", dir: "auto" }),
      download: createElement("a", { className: "sv-chip sv-strong", href, download: "" }),
      pause: button("Pause", "pause"),
      resume: button("Resume", "resume"),
      remove: button("Delete", "delete"),
      bar: createElement("progress", { ariaLabel: "Progress" }),
      status: createElement("p", { className: "sv-hint" }),
      note: createElement("p", { className: "sv-note", hidden: true }),
    };
    const { title, download, pause, resume, remove, bar, status, note } = parts;
    const row = createElement("li", {}, createElement("div", { className: "sv-row" }, title, download, pause, resume, remove), bar, status, note);
    return this.rows.set(id, { row, ...parts }).get(id);
  }

  drawRow({ row, title, download, pause, resume, bar, status, note }, job) {
    const { state, progress } = job;
    row.dataset.state = state;
    updateText(title, job.title);
    updateText(status, [job.voices_label, AudiobookJobs.statusOf(job)].filter(Boolean).join(" · "));
    showMessage(note, state === "done" ? job.notices.join(" ") : job.error, job.error ? "error" : "");
    download.hidden = !job.has_file;
    updateText(download, state === "done" ? "Download .m4b" : "Download the earlier version");
    bar.hidden = pause.hidden = !["queued", "running"].includes(state);
    resume.hidden = !["paused", "failed"].includes(state);
    bar.value = progress?.of_book ?? 0;
    return row;
  }

  static statusOf({ state, progress, seconds }) {
    if (!progress) return { queued: "Waiting for another book", running: "Starting", paused: "Paused", failed: "Failed", done: formatTime(seconds) }[state];
    const left = progress.seconds_left === null ? "" : `, about ${formatTime(progress.seconds_left)} left`;
    return `Chapter ${progress.place} of ${progress.count}, ${Math.floor(100 * progress.of_book)}%${left}. You can close this tab.`;
  }

  async change(id, action) {
    if (action === "delete" && !confirm("Delete this audiobook from the server, with the speech that is kept for it?")) return;
    try {
      await Server.send(`audiobooks/${id}/${action}`, {});
    } catch (error) {
      return showMessage(byId("jobs-note"), error.message, "error");
    }
    if (action === "delete") Store.saveShared(AudiobookJobs.OWN_PREFIX + id);
    await this.refresh();
  }
}
