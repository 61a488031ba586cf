// Keyboard shortcuts, and the media keys of a keyboard, a headset or a lock screen.
function listenToKeys(player, corrections) {
  const keys = {
    " ": () => player.toggle(),
    k: () => player.toggle(),
    j: () => player.skip(-10),
    l: () => player.skip(10),
    p: () => player.stepChapter(-1),
    n: () => player.stepChapter(1),
    arrowleft: ({ shiftKey }) => (shiftKey ? player.stepWord(-1) : player.stepSentence(-1)),
    arrowright: ({ shiftKey }) => (shiftKey ? player.stepWord(1) : player.stepSentence(1)),
    home: () => player.seekToFraction(0),
    end: () => player.seekToFraction(1),
    f: () => corrections.open(),
    r: () => player.retake(),
  };
  for (let tenth = 0; tenth < 10; tenth++) keys[tenth] = () => player.seekToFraction(tenth / 10);

  document.addEventListener("keydown", (event) => {
    const { target, ctrlKey, metaKey, altKey } = event;
    const key = event.key?.toLowerCase(); // An event from autofill has no key.
    let action = null;
    if (element.querySelector("dialog[open]")) return;
    if (key === "enter" && (ctrlKey || metaKey)) action = () => player.speakForm();
    else if (key === "escape") action = event.isComposing || target.matches("select") ? null : () => player.stop();
    else if (player.active && !byId("speak-view").hidden && !(ctrlKey || metaKey || altKey)) {
      const handlesKey = target.matches("textarea, select, audio, input:not(.sv-seek)") || (key === " " && target.matches("button, summary"));
      if (!handlesKey && (target === document.body || element.contains(target))) action = keys[key];
    }
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

function listenToMediaKeys(player) {
  const mediaSession = navigator.mediaSession;
  if (!mediaSession) return;
  const hasChapters = () => player.session?.timeline.chapters.length > 1;
  const actions = {
    play: () => player.play(),
    pause: () => player.pause(),
    stop: () => player.stop(),
    seekbackward: ({ seekOffset }) => player.skip(-(seekOffset ?? 10)),
    seekforward: ({ seekOffset }) => player.skip(seekOffset ?? 10),
    seekto: ({ seekTime }) => player.session && player.skip(seekTime - durations().before),
    previoustrack: () => (hasChapters() ? player.stepChapter(-1) : player.stepSentence(-1)),
    nexttrack: () => (hasChapters() ? player.stepChapter(1) : player.stepSentence(1)),
  };
  for (const [name, action] of Object.entries(actions)) mediaSession.setActionHandler(name, action);
  const durations = () => player.session.timeline.durations(player.session.chapter, player.session.scheduler.position);

  // A browser sends media keys only to a page that is playing a media element longer than 5 s.
  const silence = Downloads.wav(new Blob([new Int16Array(8000 * 10)]), 8000);
  const silentAudio = createElement("audio", { id: "media-keys", loop: true, hidden: true, preload: "none", src: URL.createObjectURL(silence) });
  element.append(silentAudio);
  let shown = {};
  player.onDraw.push(({ active, session }) => {
    const now = { playing: Boolean(active?.scheduler.playing), chapter: session?.chapter, segment: session?.scheduler.position.segment };
    if (active && now.playing !== shown.playing) {
      mediaSession.playbackState = now.playing ? "playing" : "paused";
      if (now.playing) silentAudio.play().catch(() => {}); // A pause can interrupt the call.
      else silentAudio.pause();
    }
    if (session && now.chapter !== shown.chapter) {
      mediaSession.metadata = new MediaMetadata({ title: now.chapter.title || now.chapter.text.slice(0, 60), album: session.timeline.title, artist: "Shiftvoice" });
    }
    if (session && (now.segment !== shown.segment || now.playing !== shown.playing)) {
      const { before, total } = durations();
      mediaSession.setPositionState({ position: before, duration: total });
    }
    shown = now;
  });
}
