// Empty on purpose: Inductor includes this header even in code that has one thread.
