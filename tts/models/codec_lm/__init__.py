"""What Qwen and Breeze share: a language model over the codes of Qwen's 12 Hz codec, and that codec.

A frame is 80 ms and has 16 codes. A backbone samples the first, and a small predictor samples the other fifteen. Each
is sampled from the 50 most likely, with Gumbel noise that is an input of the step, so temperature 0 is greedy. The
codec's 72-frame window slides in `StaticShiftKVCache`.
"""
