// Files are put together at the click, from the audio that the browser holds, so they never expire.
class Downloads {
  constructor(currentRun) {
    const offer = (button, build) =>
      button.addEventListener("click", async () => {
        const { reading, chapter } = currentRun();
        const partial = reading.gapIn(chapter) !== null;
        try {
          const [blob, suffix] = await build(reading.within(chapter), chapter);
          const name = `${Downloads.nameOf(reading, chapter)}${partial ? " (partial)" : ""}${suffix}`;
          saveFile(blob, name);
          tell(part("saving"), partial ? `${name} holds only what has been made so far.` : "");
        } catch (problem) {
          tell(part("saving"), problem.message, "error");
        }
      });
    offer(part("download"), Downloads.audio);
    for (const button of part("captions").children) offer(button, (...made) => Downloads.captions(button.dataset.kind, ...made));
  }

  static nameOf(reading, chapter) {
    if (reading.chapters.length === 1) return reading.title.slice(0, 80) || "speech";
    return `${String(reading.chapters.indexOf(chapter) + 1).padStart(2, "0")} ${chapter.title.slice(0, 80)}`;
  }

  static async audio(passages) {
    const [format, wanted, source_rate] = [byId("format").value, byId("sample_rate").value, passages[0].rate];
    const pcm = new Blob(passages.map((passage) => passage.toBlob()));
    if (format === "wav" && !wanted) return [Downloads.wav(pcm, source_rate), ".wav"];
    if (pcm.size > FACTS.maxPcmBytes) throw new Problem("This is too long to convert. Download it as wav, at the model's own rate.");
    tell(part("saving"), `Converting to ${format}…`);
    const query = new URLSearchParams({ format, source_rate, ...(wanted && { sample_rate: wanted }) });
    try {
      return [await Server.blob(`encode?${query}`, pcm), FACTS.suffixes[format]];
    } catch (problem) {
      throw problem.passes ? new Problem(`${problem.message} A wav at the model's own rate needs no server.`) : problem;
    }
  }

  static async captions(format, passages, chapter) {
    const [marks, numbers] = [[], new Map()];
    let began = 0;
    for (const passage of passages) {
      for (const { text, start, end, first, last, sentence } of passage.marks) {
        if (!numbers.has(sentence)) numbers.set(sentence, numbers.size);
        const times = [start, end].map((seconds) => Math.round((began + seconds) * 1000) / 1000);
        marks.push([text, ...times, first - chapter.first, last - chapter.first, numbers.get(sentence)]);
      }
      began += passage.seconds;
    }
    return [await Server.blob(`captions?format=${format}`, marks), `.${format}`];
  }

  static wav(pcm, rate) {
    const header = new DataView(new ArrayBuffer(44));
    [..."RIFF    WAVEfmt                     data"].forEach((letter, at) => header.setUint8(at, letter.charCodeAt(0)));
    const words = { 4: 36 + pcm.size, 16: 16, 20: 0x10001, 24: rate, 28: 2 * rate, 32: 0x100002, 40: pcm.size };
    for (const [at, value] of Object.entries(words)) header.setUint32(at, value, true); // mono, 16-bit PCM
    return new Blob([header, pcm], { type: "audio/wav" });
  }
}
