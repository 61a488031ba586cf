// Plays short samples, such as a voice's preview or one word, outside the player. Only one plays at a time.
class Previews {
  static MAX_CACHED = 30;

  // `onStart` is called before a sample is requested.
  constructor(voices, onStart) {
    Object.assign(this, { voices, onStart, cache: new Map(), current: null });
  }

  // Returns a round button that plays the request that `getRequest` resolves to. An error is shown in `note`.
  createButton(label, note, getRequest) {
    const button = createElement("button", { type: "button", className: "sv-preview", ariaLabel: label, ariaPressed: "false" });
    button.onclick = () => this.toggle(button, note, getRequest);
    return button;
  }

  async toggle(button, note, getRequest) {
    const wasPlaying = this.current?.button === button;
    this.stop();
    if (wasPlaying) return;
    PlaybackScheduler.unlockAudio();
    this.onStart();
    showMessage(note);
    const current = (this.current = { button, controller: new AbortController() });
    Object.assign(button, { ariaPressed: "true", ariaBusy: "true" });
    try {
      const { rate, samples } = await this.fetch(await getRequest(), current.controller);
      if (current !== this.current) return;
      button.ariaBusy = null;
      current.node = PlaybackScheduler.createSource(samples, rate);
      current.node.onended = () => current === this.current && this.stop();
      current.node.start();
    } catch (error) {
      if (current !== this.current) return;
      this.stop();
      showMessage(note, error.message, "error");
    }
  }

  stop() {
    const { button, controller, node } = this.current ?? {};
    this.current = null;
    controller?.abort();
    node?.stop();
    if (button) Object.assign(button, { ariaPressed: "false", ariaBusy: null });
  }

  async fetch(request, controller) {
    const key = JSON.stringify(request);
    if (this.cache.has(key)) return this.cache.get(key);
    const parts = [];
    let rate;
    await this.voices.withVoice(request.voice, async (voice) => {
      const body = { request: { ...request, voice, seed: 0 }, first: 0, last: request.text.length };
      for await (const event of Server.events("speak", body, controller)) {
        if (event.type === "started") rate = event.rate;
        if (event.type === "audio") parts.push(fromBase64(event.pcm));
      }
    });
    if (this.cache.size >= Previews.MAX_CACHED) this.cache.delete(this.cache.keys().next().value);
    return this.cache.set(key, { rate, samples: new Int16Array(await new Blob(parts).arrayBuffer()) }).get(key);
  }
}
