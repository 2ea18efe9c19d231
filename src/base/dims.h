/* Short lists of integers, one per axis at most: shapes, strides, permutations and sets of axes. */
#ifndef TIR_BASE_DIMS_H
#define TIR_BASE_DIMS_H

#include "base/config.h"

/* The size of an axis written `?`. */
#define TIR_DYNAMIC INT64_C(-1)

/* A list that outgrows TIR_MAX_RANK keeps its first items and sets `overflow`, which the builder reports. */
typedef struct tir_dims {
    int n;
    bool overflow;
    int64_t v[TIR_MAX_RANK];
} tir_dims;

static inline void tir_dims_push(tir_dims *d, int64_t item) {
    if (d->n < TIR_MAX_RANK)
        d->v[d->n++] = item;
    else
        d->overflow = true;
}

/* Making lists. */
TIR_INTERNAL tir_dims tir_dims_none(void);
TIR_INTERNAL tir_dims tir_dims_one(int64_t a);
TIR_INTERNAL tir_dims tir_dims_two(int64_t a, int64_t b);
TIR_INTERNAL tir_dims tir_dims_of(const int64_t *items, int64_t n);
TIR_INTERNAL tir_dims tir_dims_fill(int n, int64_t item);
TIR_INTERNAL tir_dims tir_dims_range(int first, int end); /* first, first + 1, ..., end - 1 */

/* Lists from lists. An index out of range reads as 0, so that a failed builder's placeholders are safe. */
TIR_INTERNAL tir_dims tir_dims_concat(tir_dims a, tir_dims b);
TIR_INTERNAL tir_dims tir_dims_insert(tir_dims d, int at, int64_t item);
TIR_INTERNAL tir_dims tir_dims_with(tir_dims d, int at, int64_t item); /* one item replaced */
TIR_INTERNAL tir_dims tir_dims_part(tir_dims d, int first, int end);
TIR_INTERNAL tir_dims tir_dims_select(tir_dims d, tir_dims indices); /* d[indices[i]] */
TIR_INTERNAL tir_dims tir_dims_drop(tir_dims d, tir_dims indices);   /* the items at all other indices */
TIR_INTERNAL tir_dims tir_dims_others(int rank, tir_dims axes);      /* the axes not listed, ascending */
TIR_INTERNAL tir_dims tir_dims_offset(tir_dims d, int64_t by);
TIR_INTERNAL tir_dims tir_dims_invert(tir_dims permutation);
TIR_INTERNAL tir_dims tir_dims_argsort(tir_dims d);      /* stable */
TIR_INTERNAL tir_dims tir_dense_strides(tir_dims shape); /* row-major, in elements */

/* Questions. */
TIR_INTERNAL bool tir_dims_equal(tir_dims a, tir_dims b);
TIR_INTERNAL int tir_dims_find(tir_dims d, int64_t item); /* its index, or -1 */
TIR_INTERNAL bool tir_dims_all(tir_dims d, int64_t item);
TIR_INTERNAL bool tir_dims_ascending(tir_dims d);          /* strictly */
TIR_INTERNAL bool tir_dims_are_axes(tir_dims d, int rank); /* distinct, and each in [0, rank) */
TIR_INTERNAL int64_t tir_dims_product(tir_dims shape);     /* of a static shape; sticks at INT64_MAX */
static inline bool tir_dims_has(tir_dims d, int64_t item) { return tir_dims_find(d, item) >= 0; }

/* Sorts items of up to 8 bytes by their keys, in place. libc's qsort may call malloc, or take quadratic time. */
TIR_INTERNAL void tir_heap_sort(void *items, int64_t count, size_t size, int64_t (*key)(const void *item));

/* Steps `index` through `shape` in row-major order. After the last it returns false, with `index` all zero again. */
static inline bool tir_next_index(int64_t *index, const int64_t *shape, int rank) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape[axis]) return true;
        index[axis] = 0;
    }
    return false;
}

#endif
