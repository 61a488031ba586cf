"""Builds, verifies and installs the optimized kernels and the compiled decode step.

`manager` orders the stages and reports their failures. `local` prepares them for an engine in this process, and
`tts.zerogpu` does so in GPU calls. Both use the functions in `stages`.
"""
