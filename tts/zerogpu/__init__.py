"""Both sides of the `@spaces.GPU` call: `space` and `driver` run in the web process, and `worker` inside the call."""
