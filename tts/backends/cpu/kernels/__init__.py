"""The C++ kernels for the CPU. They are compiled on the user's machine, for its processor.

They use only torch's C interface, and no OpenMP. A whole transformer layer, or a convolution with its activation and
history, is one call. Each weight is stored once, in the narrowest type that loses nothing (Kyutai's are bfloat16).
`gemm.h` describes the memory layout. For one Pocket stream, about half of a frame's time goes to reading weights, so
reading fewer bytes is what makes it faster.

`exact` accumulates in float32. `fast` quantizes a GEMM's input to the first of these formats that the processor has:

    Weights                          Input                                   Instructions
    int8                             int8, with a scale for 64 channels      VNNI, AMX, Arm's sdot
    bfloat16                         bfloat16                                AVX-512 BF16, AMX, Arm's bfdot
    int8, or others in 16 bits       int16                                   AVX2, AVX-512

`fast` quantizes the weights of Pocket's backbone, its head and Mimi's transformer to int8. Mimi's convolutions stay
wider: with the real weights, quantizing any large one leaves a signal-to-noise ratio of only 29 to 38 dB. A scale never
spans two requests or two frames, so the result does not depend on the other requests. The residual stages of mini's
vocoder use Winograd convolution, in float32 for both precisions.

The thread pool has no barrier. The engine's thread can do every task itself, and waits only for one that a worker has
started. A worker that shares a core backs off for up to 0.25 s.

A vocoder's kernels go into an asynchronous work queue, which the workers process while the engine's thread runs Python.
Once Pocket's streams have audio buffered, that work overlaps the next frames of the backbone, and its audio is returned
one step later. mini waits for the queue at the end of each vocoder call.
"""
