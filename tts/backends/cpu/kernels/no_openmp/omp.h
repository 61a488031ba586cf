// This header is empty on purpose. Inductor includes omp.h even in single-threaded code.
