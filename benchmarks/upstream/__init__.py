"""Scripts that import `pocket_tts`. Each runs in its own process, because that import limits torch to one thread."""
