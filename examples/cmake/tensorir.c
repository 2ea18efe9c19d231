/* The library's one source file. */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"
