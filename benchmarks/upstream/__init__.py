"""Programs that import `pocket_tts`. Each runs in a process of its own, since that import sets torch to one thread."""
