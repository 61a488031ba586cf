// The functions of the C++ runtime library that the kernels need. platform.h explains why that library is not linked.
//
// None of them is exported, so they cannot replace those of another library in the process.

#include <cstdio>
#include <cstdlib>
#include <new>

[[noreturn]] static void abort_with(const char* message) {
  std::fprintf(stderr, "Shiftvoice's CPU kernels failed: %s\n", message);
  std::abort();
}

// The standard containers call this where they would otherwise throw.
void std::__libcpp_verbose_abort(const char* format, ...) noexcept {
  abort_with(format);
}

extern "C" void __cxa_pure_virtual() {
  abort_with("a pure virtual function was called");
}

#if defined(__linux__)
// Registers the destructor of a thread-local variable. The C libraries of macOS and MinGW need no such adapter.
extern "C" int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* library);

extern "C" int __cxa_thread_atexit(void (*destructor)(void*), void* object, void* library) {
  return __cxa_thread_atexit_impl(destructor, object, library);
}
#endif

void* operator new(size_t size) {
  void* memory = std::malloc(size ? size : 1);
  if (!memory) {
    abort_with("out of memory");
  }
  return memory;
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, size_t) noexcept {
  std::free(memory);
}

void* operator new[](size_t size) {
  return operator new(size);
}

void operator delete[](void* memory) noexcept {
  std::free(memory);
}

void operator delete[](void* memory, size_t) noexcept {
  std::free(memory);
}

// Windows has no aligned_alloc. So this allocates more, and stores the real address just before the aligned one.
void* operator new(size_t size, std::align_val_t alignment) {
  const size_t bytes = size_t(alignment);
  char* memory = (char*)operator new(size + bytes);
  void** aligned = (void**)(memory + bytes - size_t(memory) % bytes);
  aligned[-1] = memory;
  return aligned;
}

void operator delete(void* aligned, std::align_val_t) noexcept {
  if (aligned) {
    std::free(((void**)aligned)[-1]);
  }
}

void operator delete(void* aligned, size_t, std::align_val_t alignment) noexcept {
  operator delete(aligned, alignment);
}
