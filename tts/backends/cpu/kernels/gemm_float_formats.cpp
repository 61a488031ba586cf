// Instantiates the GEMM for the formats with one weight in each lane, which multiply in float32.

#include "gemm_dispatch.h"

template void gemm_block<float>(const GemmArgs&, const float*, const std::vector<Tile>&, int64_t, int64_t, bool);
template void gemm_as<float>(const GemmArgs&, const Tensor&);
template void gemm_as<bf16>(const GemmArgs&, const Tensor&);
template void gemm_as<int8_t>(const GemmArgs&, const Tensor&);
