// The forms with one weight in a lane.

#include "gemm_dispatch.h"

template void gemm_as<float>(const GemmArgs&, const Tensor&);
template void gemm_as<bf16>(const GemmArgs&, const Tensor&);
template void gemm_as<int8_t>(const GemmArgs&, const Tensor&);
