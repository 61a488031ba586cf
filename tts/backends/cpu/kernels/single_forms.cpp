// The forms with one weight in a lane.

#include "packed.h"

template void multiply_as<float>(const Product&, const Tensor&);
template void multiply_as<Half>(const Product&, const Tensor&);
template void multiply_as<int8_t>(const Product&, const Tensor&);
