// A fake libcuda.so.1 with no device. It appends the id of each process that calls cuInit to the file CALLS.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NO_DEVICE = 100 };

int cuInit(void) {
  FILE* calls = fopen(CALLS, "a");
  fprintf(calls, "%d\n", getpid());
  fclose(calls);
  return NO_DEVICE;
}

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return SUCCESS;
}

static int any_other(void) {
  return NO_DEVICE;
}

// CUDA's runtime finds every other function through this one.
int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long flags, int* status) {
  *function = any_other;
  if (!strcmp(name, "cuInit")) {
    *function = cuInit;
  }
  if (!strcmp(name, "cuDriverGetVersion")) {
    *function = cuDriverGetVersion;
  }
  if (!strcmp(name, "cuGetProcAddress")) {
    *function = cuGetProcAddress_v2;
  }
  if (status) {
    *status = SUCCESS;
  }
  return SUCCESS;
}
