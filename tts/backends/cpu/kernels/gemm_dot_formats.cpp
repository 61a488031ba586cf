// Instantiates the GEMM for the formats with two or four weights in each lane, which use dot-product instructions.

#include "gemm_dispatch.h"

template void gemm_as<Int8Pair>(const GemmArgs&, const Tensor&);
template void gemm_as<Int16Pair>(const GemmArgs&, const Tensor&);
template void gemm_as<Bf16Pair>(const GemmArgs&, const Tensor&);
template void gemm_as<Int8Quad>(const GemmArgs&, const Tensor&);
