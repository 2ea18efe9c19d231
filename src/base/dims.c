#include "base/dims.h"

static int64_t tir_dims_at(const tir_dims *d, int64_t i) { return i >= 0 && i < d->n ? d->v[i] : 0; }

tir_dims tir_dims_none(void) {
    tir_dims d = TIR_ZERO;
    return d;
}

tir_dims tir_dims_one(int64_t a) { return tir_dims_of(&a, 1); }

tir_dims tir_dims_two(int64_t a, int64_t b) { return tir_dims_insert(tir_dims_one(a), 1, b); }

tir_dims tir_dims_of(const int64_t *items, int64_t n) {
    tir_dims d = TIR_ZERO;
    for (int64_t i = 0; i < n && !d.overflow; i++) tir_dims_push(&d, items[i]);
    return d;
}

tir_dims tir_dims_fill(int n, int64_t item) {
    tir_dims d = TIR_ZERO;
    for (int i = 0; i < n && !d.overflow; i++) tir_dims_push(&d, item);
    return d;
}

tir_dims tir_dims_range(int first, int end) {
    tir_dims d = TIR_ZERO;
    for (int i = first; i < end && !d.overflow; i++) tir_dims_push(&d, i);
    return d;
}

tir_dims tir_dims_concat(tir_dims a, tir_dims b) {
    for (int i = 0; i < b.n; i++) tir_dims_push(&a, b.v[i]);
    a.overflow |= b.overflow;
    return a;
}

tir_dims tir_dims_insert(tir_dims d, int at, int64_t item) {
    tir_dims head = tir_dims_part(d, 0, at);
    tir_dims_push(&head, item);
    return tir_dims_concat(head, tir_dims_part(d, at, d.n));
}

tir_dims tir_dims_with(tir_dims d, int at, int64_t item) {
    if (at >= 0 && at < d.n) d.v[at] = item;
    return d;
}

tir_dims tir_dims_part(tir_dims d, int first, int end) { return tir_dims_select(d, tir_dims_range(first, end)); }

tir_dims tir_dims_select(tir_dims d, tir_dims indices) {
    for (int i = 0; i < indices.n; i++) indices.v[i] = tir_dims_at(&d, indices.v[i]);
    indices.overflow |= d.overflow;
    return indices;
}

tir_dims tir_dims_drop(tir_dims d, tir_dims indices) { return tir_dims_select(d, tir_dims_others(d.n, indices)); }

tir_dims tir_dims_others(int rank, tir_dims axes) {
    tir_dims d = TIR_ZERO;
    for (int axis = 0; axis < rank; axis++)
        if (!tir_dims_has(axes, axis)) tir_dims_push(&d, axis);
    return d;
}

tir_dims tir_dims_offset(tir_dims d, int64_t by) {
    for (int i = 0; i < d.n; i++) d.v[i] += by;
    return d;
}

tir_dims tir_dims_invert(tir_dims permutation) { return tir_dims_argsort(permutation); }

tir_dims tir_dims_argsort(tir_dims d) {
    tir_dims order = d;
    for (int i = 0; i < d.n; i++) {
        int place = i;
        for (; place > 0 && d.v[order.v[place - 1]] > d.v[i]; place--) order.v[place] = order.v[place - 1];
        order.v[place] = i;
    }
    return order;
}

tir_dims tir_dense_strides(tir_dims shape) {
    int64_t stride = 1;
    for (int axis = shape.n - 1; axis >= 0; axis--) {
        int64_t size = shape.v[axis];
        shape.v[axis] = stride;
        stride = size > 0 ? tir_size_mul(stride, size) : 0;
    }
    return shape;
}

bool tir_dims_equal(tir_dims a, tir_dims b) { return a.n == b.n && memcmp(a.v, b.v, (size_t)a.n * sizeof a.v[0]) == 0; }

int tir_dims_find(tir_dims d, int64_t item) {
    for (int i = 0; i < d.n; i++)
        if (d.v[i] == item) return i;
    return -1;
}

bool tir_dims_all(tir_dims d, int64_t item) {
    for (int i = 0; i < d.n; i++)
        if (d.v[i] != item) return false;
    return true;
}

bool tir_dims_ascending(tir_dims d) {
    for (int i = 1; i < d.n; i++)
        if (d.v[i - 1] >= d.v[i]) return false;
    return true;
}

bool tir_dims_are_axes(tir_dims d, int rank) {
    for (int i = 0; i < d.n; i++)
        if (d.v[i] < 0 || d.v[i] >= rank || tir_dims_find(d, d.v[i]) != i) return false;
    return !d.overflow;
}

int64_t tir_dims_product(tir_dims shape) {
    int64_t product = 1;
    for (int i = 0; i < shape.n; i++) product = tir_size_mul(product, tir_max64(shape.v[i], 0));
    return product;
}

void tir_heap_sort(void *items, int64_t count, size_t size, int64_t (*key)(const void *item)) {
    char *heap = (char *)items;
    for (size_t end = (size_t)count, root = end / 2; end > 1;) {
        size_t at = root ? --root : --end;
        char held[8]; /* the item that sinks from the root */
        const int64_t held_key = key(heap + at * size);
        memcpy(held, heap + at * size, size);
        if (at == end) memcpy(heap + end * size, heap, size), at = 0;
        for (size_t child; (child = 2 * at + 1) < end; at = child) {
            child += child + 1 < end && key(heap + (child + 1) * size) > key(heap + child * size);
            if (key(heap + child * size) <= held_key) break;
            memcpy(heap + at * size, heap + child * size, size);
        }
        memcpy(heap + at * size, held, size);
    }
}
