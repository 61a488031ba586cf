// Access to torch's tensors and dispatcher through its stable C ABI (the AOTInductor shim).
//
// Torch's C++ headers would take longer to compile than all the kernels. A `Tensor` is always contiguous and row-major.
#pragma once

#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <cstring>
#include <utility>
#include <vector>

#include "work_queue.h"

using Handle = AtenTensorHandle;

// Makes torch throw an exception, which becomes a RuntimeError. It passes through our code without running destructors,
// so a failed call may leak the handles of its tensors.
inline void check(bool condition, const char* message = "A call into torch failed.") {
  if (!condition) {
    aoti_torch_check(false, "kernel", __FILE__, __LINE__, message);
  }
}

class Tensor {
 public:
  // Borrows `source`, or makes a contiguous copy if it is not contiguous.
  explicit Tensor(Handle source) : handle(source) {
    int64_t rank;
    int64_t* sizes;
    int64_t* strides;
    check(!aoti_torch_get_dim(source, &rank) && !aoti_torch_get_sizes(source, &sizes) &&
          !aoti_torch_get_strides(source, &strides) && !aoti_torch_get_dtype(source, &type));
    shape.assign(sizes, sizes + rank);
    bool contiguous = true;
    for (int64_t axis = rank, stride = 1; axis--; stride *= sizes[axis]) {
      contiguous &= sizes[axis] == 1 || strides[axis] == stride;
    }
    if (!contiguous && count()) {
      allocate();
      check(!aoti_torch_copy_(handle, source, 0));
    }
    retain_if_deferring();
  }

  // Allocates an uninitialized float32 tensor.
  explicit Tensor(std::vector<int64_t> sizes) : shape(std::move(sizes)), type(aoti_torch_dtype_float32()) {
    allocate();
    retain_if_deferring();
  }

  Tensor(const Tensor&) = delete;

  ~Tensor() {
    if (owned) {
      aoti_torch_delete_tensor_object(handle);
    }
  }

  int64_t operator[](size_t axis) const {
    check(axis < shape.size(), "A tensor has too few axes.");
    return shape[axis];
  }

  bool is_copy() const {
    return owned;
  }

  // Gives up ownership, so that the handle can be returned to torch.
  Handle release() {
    owned = false;
    return handle;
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
    check(type == aoti_torch_dtype_float32(), "Expected a float32 tensor.");
    return (float*)data();
  }

  int64_t* indices() const {
    check(type == aoti_torch_dtype_int64(), "Expected an int64 tensor.");
    return (int64_t*)data();
  }

  // Drops the references that this thread's deferred kernels needed. Call it only after they have finished.
  static void release_retained() {
    for (Handle each : std::exchange(retained, {})) {
      aoti_torch_delete_tensor_object(each);
    }
  }

  std::vector<int64_t> shape;
  int32_t type;

 private:
  // Keeps tensors alive for deferred kernels. The submitting thread frees them, because a worker that freed a tensor
  // might have to wait for Python's GIL.
  static inline thread_local std::vector<Handle> retained;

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

// Unboxes an argument from the dispatcher's stack. The kernel owns the tensor handles there, and must free them.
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

// Adapts a kernel to the dispatcher's boxed calling convention.
template <auto KERNEL>
void boxed(StableIValue* stack, uint64_t, uint64_t) {
  call_boxed(KERNEL, stack, argument_indices(KERNEL));
}
