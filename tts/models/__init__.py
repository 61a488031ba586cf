"""The model families. Each subclasses `base.Model` and `runner.ModelRunner`, and is listed in `registry`."""
