// The download buttons. Each file is built on demand from the audio in the browser, so a download never expires.
class Downloads {
  constructor(player) {
    const note = byClass("saving");
    const setUpButton = (button, build) =>
      button.addEventListener("click", async () => {
        const { timeline, chapter, charIndex } = player.session;
        const partial = timeline.firstGapIn(chapter) !== null;
        const segments = timeline.runAround(chapter, charIndex);
        Object.assign(this, { chapter, partial });
        try {
          const [blob, suffix] = await build(segments, chapter);
          const name = `${Downloads.nameOf(timeline, chapter)}${partial ? " (partial)" : ""}${suffix}`;
          saveFile(blob, name);
          showMessage(note, partial ? `${name} has only the unbroken stretch of speech around your place.` : "");
        } catch (error) {
          showMessage(note, error.message, "error");
        }
      });
    setUpButton(byClass("download"), Downloads.audio);
    for (const button of byClass("captions").children) setUpButton(button, (...args) => Downloads.captions(button.dataset.kind, ...args));
    for (const id of ["format", "sample_rate"]) byId(id).addEventListener("change", () => clearError(note));
    // The note is about one chapter, and one about a partial download lasts only until that chapter is complete.
    player.onDraw.push(({ session }) => {
      if (note.hidden) return;
      if (session?.chapter !== this.chapter || (this.partial && session.timeline.firstGapIn(this.chapter) === null)) showMessage(note);
    });
  }

  // A chapter is named after its book and its title, and a typed text after its first words and its voice.
  static nameOf({ book, title, chapters, voiceTitle }, chapter) {
    if (!book) {
      const opening = Markup.opening(chapter.text).match(/[\p{L}\p{M}\p{N}'’]+/gu)?.slice(0, 6).join(" ") ?? "speech";
      return `${Array.from(opening).slice(0, 50).join("")} - ${voiceTitle}`;
    }
    if (chapters.length === 1) return title.slice(0, 80);
    // A position in the list could contradict the book's own numbers, so only a repeated title is numbered.
    const sameTitle = chapters.filter((each) => each.title === chapter.title);
    return `${title.slice(0, 50)} - ${chapter.title.slice(0, 80)}${sameTitle.length > 1 ? ` (${sameTitle.indexOf(chapter) + 1})` : ""}`;
  }

  static async audio(segments) {
    const [format, wanted, source_rate] = [byId("format").value, byId("sample_rate").value, segments[0].rate];
    const pcm = new Blob(segments.map((segment) => segment.toBlob()));
    if (format === "wav" && !wanted) return [Downloads.wav(pcm, source_rate), ".wav"];
    if (pcm.size > CONFIG.maxPcmBytes) throw new RequestError("This audio is too long to convert. Download it as wav, at the model's own rate.");
    showMessage(byClass("saving"), `Converting to ${format}…`);
    const query = new URLSearchParams({ format, source_rate, ...(wanted && { sample_rate: wanted }) });
    try {
      return [await Server.blob(`encode?${query}`, pcm), CONFIG.suffixes[format]];
    } catch (error) {
      throw error.isRetryable ? new RequestError(`${error.message} A wav at the model's own rate needs no server.`) : error;
    }
  }

  static async captions(format, segments, chapter) {
    const [marks, numbers] = [[], new Map()];
    let startedAt = 0;
    for (const segment of segments) {
      for (const { text, start, end, first, last, sentence } of segment.marks) {
        if (!numbers.has(sentence)) numbers.set(sentence, numbers.size);
        const times = [start, end].map((seconds) => Math.round((startedAt + seconds) * 1000) / 1000);
        marks.push([text, ...times, first - chapter.first, last - chapter.first, numbers.get(sentence)]);
      }
      startedAt += segment.seconds;
    }
    return [await Server.blob(`captions?format=${format}`, marks), `.${format}`];
  }

  static wav(pcm, rate) {
    const header = new DataView(new ArrayBuffer(44));
    [..."RIFF    WAVEfmt                     data"].forEach((letter, at) => header.setUint8(at, letter.charCodeAt(0)));
    const fields = { 4: 36 + pcm.size, 16: 16, 20: 0x10001, 24: rate, 28: 2 * rate, 32: 0x100002, 40: pcm.size };
    // The format is mono, 16-bit PCM.
    for (const [at, value] of Object.entries(fields)) header.setUint32(at, value, true);
    return new Blob([header, pcm], { type: "audio/wav" });
  }
}
