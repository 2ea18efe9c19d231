/* The compiler's own header for the vector instructions. */
#ifndef TIR_KERNEL_INTRINSICS_H
#define TIR_KERNEL_INTRINSICS_H

#include "kernel/isa.h"

#if TIR_X86 && defined(__cplusplus) && !defined(__clang__) /* g++ 12 warns of its own intrinsics */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif TIR_X86
#include <immintrin.h>
#elif TIR_NEON
#include <arm_neon.h>
#endif

#endif
