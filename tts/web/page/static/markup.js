// Parses the Markdown and the tags of a text for display. It keeps the offset of every character that it shows, which
// Markdown libraries do not. Anything that it does not know, including HTML, stays text.
class Markup {
  // A long paragraph is split too, so that moving the highlight lays out only a small block again.
  static BLOCK = new RegExp(
    [
      /(?:```|~~~)[^]{0,3000}?\n(?:```|~~~)\s*/,
      /#{1,6} .{0,3000}\s*/,
      /[^]{1,3000}?(?:\n\s*\n|\n(?= *(?:#{1,6} |[-*+] |\d{1,3}[.)] |```))|$)/,
      /[^]{1,3000}[.!?。！？؟۔।]\s*|[^]{1,3000}\s|[^]{1,3000}/,
    ].map(({ source }) => source).join("|"),
    "gu",
  );
  static KINDS = [
    ["hr", /^\s*(?:[-*_] *){3,}\s*$/],
    ["pre", /^(?:```|~~~).*\n/],
    ["h2", /^\s*# +/],
    ["h2", /^\s*(?=.+\n={3,}\s*$)/],
    ["h3", /^\s*(?=.+\n-{3,}\s*$)/],
    ["h3", /^\s*#{2,6} +/],
    ["ul", /^\s*[-*+] +/],
    ["ol", /^\s*(\d{1,3})[.)] +/],
    ["blockquote", /^\s*> ?(?![\d=])/],
    ["p", /^\n*/],
  ];
  static INLINE = new RegExp(
    [
      /[\\\u2060](?<escaped>[!-/:-@[-`{-~])/,
      /`(?<code>[^`\n]+)`/,
      /\[ *voice[ :=]+(?<voice>[^[\]:=\n]{1,80}?) *\]|<voice name="(?<ssmlVoice>[^"<>]{1,80})">/,
      /(?<narrator>\[\/voice\]|<\/voice>)/,
      /\[ *pause[ :=]+(?<pause>[\d.,]+ ?(?:ms|s|min|milliseconds?|secs?|seconds?|mins|minutes?)) *\]/,
      /(?<ssmlPause><break(?: time="(?<time>[\w. ]{1,20})"| strength="[\w-]+")? *\/?>)/,
      /(?<hidden><\/?(?:speak|prosody|say-as|phoneme|emphasis)\b[^<>]*>|<sub alias=[^<>]*>|<\/sub>|(?<=\n) *> ?(?![\d=])|\n(?:={3,}|-{3,})$)/,
      /(?<linkStart>!?\[)(?=[^[\]\n]{0,300}\]\([^()\n]*\))|(?<linkEnd>\]\([^()\n]*\))/,
      /(?<emphasis>\*{1,3}|_{1,3}|~~)/,
    ].map(({ source }) => source).join("|"),
    "giu",
  );

  // Returns the blocks of a text that starts at the character index `first`. `titleOf` names a voice, if it exists.
  // A block has its `kind`, `first`, `runs` to show, and `characters`, in which markup is blanked out.
  static parse(text, first, titleOf) {
    return (text.match(Markup.BLOCK) ?? []).map((source) => {
      const [kind, pattern] = Markup.KINDS.find(([, pattern]) => pattern.test(source));
      const [marker, number] = source.match(pattern);
      const body = source.slice(marker.length).trimEnd();
      const pieces = kind === "pre" ? [{ source: body.replace(/\n?(?:```|~~~)$/, "") }] : Markup.pieces(body, titleOf);
      const block = { kind, number, first, ...Markup.layOut([{ source: marker, blank: " " }, ...pieces], first) };
      first += codePointLength(source);
      return block;
    });
  }

  // Returns the start of a text on one line, without its markup and tags.
  static opening(text) {
    const blocks = Markup.parse(text.slice(0, 500), 0, (name) => name);
    return blocks.map(({ characters }) => characters.join("")).join(" ").replaceAll("\u2060", "").replace(/\s+/g, " ").trim();
  }

  // Splits a block into pieces of `source`. A piece of markup has the `blank` that stands in for its characters.
  static pieces(body, titleOf) {
    const pieces = [];
    let [position, isInLink] = [0, false];
    for (const { 0: source, index, groups } of body.matchAll(Markup.INLINE)) {
      pieces.push({ source: body.slice(position, index) });
      position = index + source.length;
      const voice = groups.narrator ? "Narrator" : titleOf(groups.voice ?? groups.ssmlVoice ?? "");
      const hidden = (source) => ({ source, blank: "\u2060" }); // This character does not split a word.
      if (groups.escaped) pieces.push(hidden(source[0]), { source: groups.escaped });
      else if (groups.code) pieces.push(hidden("`"), { source: groups.code, tags: ["code"] }, hidden("`"));
      else if (voice) pieces.push({ source, blank: " ", label: voice, className: "sv-voice-tag" });
      else if (groups.pause || groups.ssmlPause) {
        pieces.push({ source, blank: " ", label: `pause ${groups.pause ?? groups.time ?? ""}`.trim(), className: "sv-pause-tag" });
      } else if (groups.emphasis) pieces.push({ source, neighbors: [body[index - 1] ?? " ", body[position] ?? " "] });
      else pieces.push(groups.hidden || groups.linkStart || (groups.linkEnd && isInLink) ? hidden(source) : { source });
      if (groups.linkStart || groups.linkEnd) isInLink = Boolean(groups.linkStart);
    }
    pieces.push({ source: body.slice(position) });
    Markup.applyEmphasis(pieces);
    return pieces;
  }

  // Pairs the marks of emphasis. One that has no partner, or is inside a word as in 2*3 or snake_case, stays text.
  static applyEmphasis(pieces) {
    const open = new Map();
    const isLetter = (character) => /[\p{L}\p{N}]/u.test(character) && !/\p{sc=Han}/u.test(character);
    pieces.forEach(({ source, neighbors }, at) => {
      if (!neighbors || neighbors.every(isLetter)) return;
      if (open.has(source) && /\S/.test(neighbors[0])) {
        const tags = source === "~~" ? ["s"] : [["em"], ["strong"], ["strong", "em"]][source.length - 1];
        for (const piece of pieces.slice(open.get(source), at)) piece.tags = [...(piece.tags ?? []), ...tags];
        pieces[open.get(source)].blank = pieces[at].blank = "\u2060";
        open.delete(source);
      } else if (/\S/.test(neighbors[1])) open.set(source, at);
    });
  }

  static layOut(pieces, first) {
    const [runs, characters] = [[], []];
    for (const { source, blank, label, className, tags = [] } of pieces) {
      const own = Array.from(source);
      if (label || (source && !blank)) runs.push({ first: first + characters.length, characters: own, label, className, tags });
      for (const character of own) characters.push(blank ?? character);
    }
    return { runs, characters };
  }
}
