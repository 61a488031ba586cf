// The product with a tensor of packed weights. Its forms are most of the code, so they compile in files of their own,
// side by side.
#pragma once

#include "gemm.h"
#include "tensor.h"

#if defined(BUILD_ALL_FORMATS)
template <class Weight>
constexpr bool IS_BUILT = true;
#else
template <class Weight>
constexpr bool IS_BUILT = IS_NATIVE<Weight>;
#endif

template <class Weight>
void gemm_as(const GemmArgs& p, const Tensor& weights) {
  constexpr int64_t LINE = CHUNK * WEIGHTS_PER_LANE<Weight>;
  check(IS_BUILT<Weight> && weights[4] == (p.outputs == 1 ? 1 : PANEL),
        "The weights were packed for another processor.");
  check(p.chunks == ceil_div(p.channels, LINE) && p.panels == ceil_div(p.outputs, PANEL),
        "The input does not fit the weights.");
  if constexpr (IS_BUILT<Weight>) {
    gemm(p, (const Weight*)weights.data());
  }
}

extern template void gemm_as<float>(const GemmArgs&, const Tensor&);
extern template void gemm_as<bf16>(const GemmArgs&, const Tensor&);
extern template void gemm_as<int8_t>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int8Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int16Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Bf16Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int8Quad>(const GemmArgs&, const Tensor&);
