// Torch's tensors and operators through its stable C interface. Its C++ headers take longer to compile than the
// kernels.
#pragma once

#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "work_queue.h"

using Handle = AtenTensorHandle;

inline void check(bool condition, const char* message = "A call into torch failed.") {
  if (!condition) {
    throw std::runtime_error(message);
  }
}

class Tensor {
 public:
  // The values of `given`, copied only if they are not contiguous.
  explicit Tensor(Handle source) : handle(source) {
    int64_t rank, *sizes, *strides;
    check(!aoti_torch_get_dim(source, &rank) && !aoti_torch_get_sizes(source, &sizes) &&
          !aoti_torch_get_strides(source, &strides) && !aoti_torch_get_dtype(source, &type));
    shape.assign(sizes, sizes + rank);
    bool contiguous = true;
    for (int64_t axis = rank, stride = 1; axis--; stride *= sizes[axis]) {
      contiguous &= sizes[axis] == 1 || strides[axis] == stride;
    }
    if (!contiguous && count()) {
      allocate(), check(!aoti_torch_copy_(handle, source, 0));
    }
    retain_if_deferring();
  }

  explicit Tensor(std::vector<int64_t> sizes) : shape(std::move(sizes)), type(aoti_torch_dtype_float32()) {
    allocate(), retain_if_deferring();
  }
  Tensor(const Tensor&) = delete;
  ~Tensor() {
    if (owned) {
      aoti_torch_delete_tensor_object(handle);
    }
  }

  int64_t operator[](size_t axis) const {
    return shape.at(axis);
  }
  bool is_copy() const {
    return owned;
  }
  Handle release() {
    return owned = false, handle;
  }

  int64_t count() const {
    int64_t count = 1;
    for (int64_t size : shape) {
      count *= size;
    }
    return count;
  }

  void* data() const {
    void* data;
    check(!aoti_torch_get_data_ptr(handle, &data));
    return data;
  }

  float* floats() const {
    return check(type == aoti_torch_dtype_float32(), "Expected float32."), (float*)data();
  }
  int64_t* indices() const {
    return check(type == aoti_torch_dtype_int64(), "Expected int64."), (int64_t*)data();
  }

  // Call this once the backlog is done.
  static void release_retained() {
    for (Handle each : std::exchange(retained, {})) {
      aoti_torch_delete_tensor_object(each);
    }
  }

  std::vector<int64_t> shape;
  int32_t type;

 private:
  static inline thread_local std::vector<Handle> retained;  // a helper that freed one might have to wait for Python

  void retain_if_deferring() {
    if (WorkQueue::is_deferring) {
      check(!aoti_torch_new_tensor_handle(handle, &retained.emplace_back()));
    }
  }

  void allocate() {
    std::vector<int64_t> strides(shape.size());
    for (int64_t axis = shape.size(), stride = 1; axis--; stride *= shape[axis]) {
      strides[axis] = stride;
    }
    check(!aoti_torch_empty_strided(shape.size(), shape.data(), strides.data(), type, aoti_torch_device_type_cpu(), 0,
                                    &handle));
    owned = true;
  }

  Handle handle;
  bool owned = false;
};

// An argument on the dispatcher's stack. Its tensors are ours to free.
template <class Value>
struct Argument {
  Value value;
  explicit Argument(StableIValue boxed) {
    std::memcpy(&value, &boxed, sizeof value);
  }
  ~Argument() {
    if constexpr (std::is_same_v<Value, Handle>) {
      aoti_torch_delete_tensor_object(value);
    }
  }
};

template <class... Values, size_t... INDICES>
void call_boxed(Handle (*kernel)(Values...), StableIValue* stack, std::index_sequence<INDICES...>) {
  const Handle result = kernel(Argument<Values>(stack[INDICES]).value...);
  stack[0] = (StableIValue)result;
}

template <class... Values>
constexpr auto argument_indices(Handle (*)(Values...)) {
  return std::index_sequence_for<Values...>{};
}

template <auto KERNEL>
void boxed(StableIValue* stack, uint64_t, uint64_t) {
  call_boxed(KERNEL, stack, argument_indices(KERNEL));
}
