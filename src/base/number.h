/* Floats to and from decimal text, exactly and whatever the C locale. */
#ifndef TIR_BASE_NUMBER_H
#define TIR_BASE_NUMBER_H

#include "base/dtype.h"

enum { TIR_FLOAT_TEXT_SIZE = 32 };

static inline bool tir_is_digit(int c) { return (unsigned)(c - '0') < 10; }

/* Reads `-? digits (. digits?)? ([eE] [+-]? digits)?` from the start of `text`, and rounds it once, to the nearest
 * float of type `dtype`. Returns how many bytes it took: 0 if there is no number. */
TIR_INTERNAL size_t tir_text_to_float(const char *text, size_t size, tir_dtype dtype, uint64_t *bits);

/* Writes the fewest digits that read back as the finite float `bits`, always with a point, and a terminator. Types
 * of a byte or less get the digits of the equal f32. Returns the length. */
TIR_INTERNAL int tir_float_to_text(char text[TIR_FLOAT_TEXT_SIZE], tir_dtype dtype, uint64_t bits);

/* For messages: as %g with at most 17 digits, but with a point in any locale. Returns `text`. */
TIR_INTERNAL const char *tir_show_real(char text[TIR_FLOAT_TEXT_SIZE], int digits, double x);

#endif
