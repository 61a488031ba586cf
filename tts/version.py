"""The one place that states the version. A Space runs from its files, and has no package to ask."""

__version__ = "0.2.0"
