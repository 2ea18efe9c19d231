/* Checking the caller's tensors, and naming them in messages. Nothing here allocates. */
#include "file/file.h"

#include <stdio.h>

static bool tir_shape_is_given(const tir_tensor *tensor) {
    return tensor->rank == 0 || (tensor->rank > 0 && tensor->shape);
}

int64_t tir_count_bytes(const tir_tensor *tensor) {
    if (!tir_is_dtype(tensor->dtype) || !tir_shape_is_given(tensor)) return INT64_MAX;
    int64_t bytes = tir_width(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0) return INT64_MAX;
        bytes = tir_size_mul(bytes, tensor->shape[axis]);
    }
    return bytes;
}

bool tir_tensor_fits(const tir_tensor *tensor, const tir_tensor *like) {
    if (tensor->dtype != like->dtype || !tir_shape_is_given(tensor)) return false;
    if (like->rank >= 0 && (tensor->rank != like->rank || !tir_shape_is_given(like))) return false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t wanted = like->rank < 0 ? TIR_DYNAMIC : like->shape[axis];
        if (tensor->shape[axis] < 0 || (wanted != TIR_DYNAMIC && wanted != tensor->shape[axis])) return false;
    }
    return true;
}

static TIR_PRINTF(2, 3) void tir_extend_snippet(tir_snippet *snippet, const char *format, ...) {
    size_t room = sizeof snippet->text - snippet->size;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(snippet->text + snippet->size, room, format, arguments);
    va_end(arguments);
    bool fits = size >= 0 && (size_t)size < room;
    snippet->size += fits ? (size_t)size : room - 1;
    if (!fits) memcpy(snippet->text + snippet->size - 3, "...", 4);
}

void tir_list_name(tir_snippet *list, const char *name) {
    if (*name) tir_extend_snippet(list, list->size ? ", %s" : "%s", name);
}

tir_snippet tir_show_tensor(const tir_tensor *tensor) {
    tir_snippet snippet = TIR_ZERO;
    tir_extend_snippet(&snippet, "tensor<%s", tir_shape_is_given(tensor) ? "" : "*x");
    for (int axis = 0; tensor->shape && axis < tensor->rank && axis <= TIR_MAX_RANK; axis++) {
        if (tensor->shape[axis] == TIR_DYNAMIC)
            tir_extend_snippet(&snippet, "?x");
        else
            tir_extend_snippet(&snippet, "%lldx", (long long)tensor->shape[axis]);
    }
    tir_extend_snippet(&snippet, "%s>", tir_is_dtype(tensor->dtype) ? tir_format_of(tensor->dtype)->name : "unknown");
    return snippet;
}

static TIR_NOINLINE tir_snippet tir_show_role(const char *role, int index, const char *name) {
    tir_snippet snippet = TIR_ZERO;
    tir_extend_snippet(&snippet, "%s", role);
    if (index >= 0) tir_extend_snippet(&snippet, " %d", index);
    if (*name) tir_extend_snippet(&snippet, " (%s)", name);
    return snippet;
}

bool tir_require_fit(tir_context *cx, const tir_tensor *tensor, const tir_tensor *like, const char *role, int index,
                     const char *name) {
    return tir_tensor_fits(tensor, like) ||
           tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "%s is %s, but must be %s",
                    tir_show_role(role, index, name).text, tir_show_tensor(tensor).text, tir_show_tensor(like).text);
}

int tir_alignment_of(tir_dtype dtype) {
    /* Some 32-bit machines align a double to 4. */
    typedef struct {
        char first;
        double second;
    } probe;
    return (int)tir_min64(tir_width(tir_part_dtype(dtype)), offsetof(probe, second));
}

bool tir_require_memory(tir_context *cx, const tir_tensor *tensor, const char *role, int index, const char *name) {
    int alignment = tir_alignment_of(tensor->dtype);
    if ((tensor->data && !((uintptr_t)tensor->data & (uintptr_t)(alignment - 1))) || tir_count_bytes(tensor) == 0)
        return true;
    return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                    "the data of %s is %s, but must be memory aligned to %d bytes",
                    tir_show_role(role, index, name).text, tensor->data ? "misaligned" : "NULL", alignment);
}
