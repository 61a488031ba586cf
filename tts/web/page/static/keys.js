// The keyboard, and the media keys of a keyboard, a headset or a lock screen.
function listenToKeys(player) {
  const keys = {
    " ": () => player.toggle(),
    k: () => player.toggle(),
    j: () => player.skip(-10),
    l: () => player.skip(10),
    p: () => player.stepChapter(-1),
    n: () => player.stepChapter(1),
    arrowleft: ({ shiftKey }) => (shiftKey ? player.stepWord(-1) : player.stepSentence(-1)),
    arrowright: ({ shiftKey }) => (shiftKey ? player.stepWord(1) : player.stepSentence(1)),
    home: () => player.goToShare(0),
    end: () => player.goToShare(1),
    escape: () => player.stop(),
  };
  for (let tenth = 0; tenth < 10; tenth++) keys[tenth] = () => player.goToShare(tenth / 10);

  document.addEventListener("keydown", (event) => {
    const { target, ctrlKey, metaKey, altKey } = event;
    const key = event.key?.toLowerCase(); // autofill sends none
    let act = null;
    if (key === "enter" && (ctrlKey || metaKey)) act = () => player.speakAnew();
    else if (player.active && !(ctrlKey || metaKey || altKey)) {
      const hasOwnUse = target.matches("textarea, select, audio, input:not(.sv-seek)") || (key === " " && target.matches("button, summary"));
      if (!hasOwnUse && (target === document.body || element.contains(target))) act = keys[key];
    }
    if (!act) return;
    event.preventDefault();
    act(event);
  });
}

function listenToMediaKeys(player) {
  const session = navigator.mediaSession;
  if (!session) return;
  const hasChapters = () => player.run?.reading.chapters.length > 1;
  const actions = {
    play: () => player.play(),
    pause: () => player.pause(),
    stop: () => player.stop(),
    seekbackward: ({ seekOffset }) => player.skip(-(seekOffset ?? 10)),
    seekforward: ({ seekOffset }) => player.skip(seekOffset ?? 10),
    seekto: ({ seekTime }) => player.run && player.skip(seekTime - timing().before),
    previoustrack: () => (hasChapters() ? player.stepChapter(-1) : player.stepSentence(-1)),
    nexttrack: () => (hasChapters() ? player.stepChapter(1) : player.stepSentence(1)),
  };
  for (const [name, act] of Object.entries(actions)) session.setActionHandler(name, act);
  const timing = () => player.run.reading.timing(player.run.chapter, player.run.tape.position);

  // A browser gives these keys only to a page with a media element that is playing, and over 5 s long.
  const silence = Downloads.wav(new Blob([new Int16Array(8000 * 10)]), 8000);
  const holder = make("audio", { id: "media-keys", loop: true, hidden: true, preload: "none", src: URL.createObjectURL(silence) });
  element.append(holder);
  let shown = {};
  player.onDraw.push(({ active, run }) => {
    const now = { playing: Boolean(active?.tape.playing), chapter: run?.chapter, passage: run?.tape.position.passage };
    if (active && now.playing !== shown.playing) {
      session.playbackState = now.playing ? "playing" : "paused";
      if (now.playing) holder.play().catch(() => {}); // a pause may overtake it
      else holder.pause();
    }
    if (run && now.chapter !== shown.chapter) {
      session.metadata = new MediaMetadata({ title: now.chapter.title || now.chapter.text.slice(0, 60), album: run.reading.title, artist: "Shiftvoice" });
    }
    if (run && (now.passage !== shown.passage || now.playing !== shown.playing)) {
      const { before, all } = timing();
      session.setPositionState({ position: before, duration: all });
    }
    shown = now;
  });
}
