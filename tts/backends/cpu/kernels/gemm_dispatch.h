// Checks a tensor of packed weights, [panel][chunk][tap][CHUNK][PANEL][weights per lane], and runs the GEMM on it.
//
// The instantiations for the weight formats are most of the library's code. They are in two source files of their own,
// which are compiled in parallel.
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
void gemm_as(const GemmArgs& args, const Tensor& weights) {
  constexpr int64_t LINE = CHUNK * WEIGHTS_PER_LANE<Weight>;
  check(IS_BUILT<Weight> && weights[4] == (args.outputs == 1 ? 1 : PANEL),
        "The weights were packed for a different processor.");
  check(args.chunks == ceil_div(args.channels, LINE) && args.panels == ceil_div(args.outputs, PANEL),
        "The input's shape does not match the weights.");
  if constexpr (IS_BUILT<Weight>) {
    gemm(args, (const Weight*)weights.data());
  }
}

extern template void gemm_as<float>(const GemmArgs&, const Tensor&);
extern template void gemm_as<bf16>(const GemmArgs&, const Tensor&);
extern template void gemm_as<int8_t>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int8Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int16Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Bf16Pair>(const GemmArgs&, const Tensor&);
extern template void gemm_as<Int8Quad>(const GemmArgs&, const Tensor&);
