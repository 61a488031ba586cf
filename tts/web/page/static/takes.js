// The recent timelines. They are stored, and those of typed texts are listed, so that two voices can be compared.
class Takes {
  static MAX_SHORT = 5;
  static MAX_LONG = 2; // Each may hold two hours of audio.
  static LONG_CHARACTERS = 5000;

  constructor(player) {
    Object.assign(this, { player, timelines: [] }); // The newest is first.
    player.onSpeech.push((timeline) => this.add(timeline));
    player.onDraw.push(({ session }) => session?.timeline !== this.shown && this.draw());
  }

  // Loads the stored takes, and gives the player the one that this tab had last.
  async restore() {
    const stored = await Timeline.restoreAll();
    this.timelines.push(...stored.filter(({ id }) => !this.timelines.some((each) => each.id === id)));
    const { id, place } = Store.loadValue("place") ?? {};
    const timeline = id ? stored.find((each) => each.id === id) : stored[0];
    if (timeline && !this.player.active) this.player.load(timeline, place < timeline.length ? place : 0);
    this.draw();
  }

  async add(timeline) {
    this.timelines = Takes.recent([timeline, ...this.timelines]);
    this.draw();
    await timeline.save();
    const stored = await Timeline.allStored(); // These include the takes of other tabs.
    const kept = Takes.recent(stored);
    for (const each of stored) if (!kept.includes(each)) each.delete();
  }

  static recent(timelines) {
    const ofLength = (isLong) => timelines.filter(({ length }) => length > Takes.LONG_CHARACTERS === isLong);
    const kept = [...ofLength(false).slice(0, Takes.MAX_SHORT), ...ofLength(true).slice(0, Takes.MAX_LONG)];
    return timelines.filter((each) => kept.includes(each));
  }

  draw() {
    this.shown = this.player.session?.timeline;
    const listed = this.timelines.filter(({ book }) => !book);
    byId("takes").hidden = listed.every((each) => each === this.shown);
    const rows = listed.map((timeline) => {
      const { speed } = timeline.options;
      const voice = createElement("span", { dir: "auto" }, timeline.voiceTitle + (speed === 1 ? "" : `, ${speed}×`));
      const text = createElement("span", { className: "sv-grow", dir: "auto" }, Markup.opening(timeline.chapters[0].text));
      const onclick = () => (this.player.load(timeline, 0), this.player.play(), this.player.focus());
      return createElement("li", {}, createElement("button", { type: "button", ariaCurrent: timeline === this.shown ? "true" : null, onclick }, voice, text));
    });
    byId("takes").lastElementChild.replaceChildren(...rows);
  }
}
