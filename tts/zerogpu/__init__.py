"""Both sides of the `@spaces.GPU` call."""
