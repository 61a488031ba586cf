"""Speed and word error rate, beside the peers. Not part of the installed package."""
