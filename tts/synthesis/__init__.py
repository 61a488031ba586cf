"""From a request to its speech: plan, engine, delivery."""
