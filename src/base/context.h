/* The state that one piece of work carries everywhere: its allocator, its limits and its first error. */
#ifndef TIR_BASE_CONTEXT_H
#define TIR_BASE_CONTEXT_H

#include "base/config.h"

#include <stdarg.h>

/* A place in the program's text, from 1. Line 0 is nowhere. */
typedef struct tir_loc {
    int32_t line, column;
} tir_loc;

typedef struct tir_context {
    tir_allocator allocator;
    tir_cancel cancel;
    const char *file;             /* the program's name in messages */
    int64_t memory, memory_limit; /* bytes held, and the most allowed */
    int depth;                    /* of recursion, for TIR_MAX_DEPTH */
    unsigned polls;               /* calls of tir_poll */
    int interrupted;              /* a kernel was told to cancel, which the next tir_poll reports */
    tir_error error;              /* the first one sticks */
} tir_context;

TIR_INLINE tir_loc tir_nowhere(void) {
    tir_loc loc = {0, 0};
    return loc;
}

TIR_INLINE bool tir_failed(const tir_context *cx) { return cx->error.code != TIR_OK; }

/* `allocator` may be NULL. `file` is borrowed. */
TIR_INTERNAL void tir_context_init(tir_context *cx, const tir_allocator *allocator, const char *file);

/* Records an error unless there is one already. Returns false, for `return tir_fail(...)`. */
TIR_INTERNAL bool tir_fail(tir_context *cx, tir_status code, tir_loc loc, const char *format, ...) TIR_PRINTF(4, 5);
TIR_INTERNAL bool tir_vfail(tir_context *cx, tir_status code, tir_loc loc, const char *format, va_list arguments)
    TIR_PRINTF(4, 0);

/* Every recursion over input goes through these. Call tir_leave only after tir_enter returned true. */
TIR_INTERNAL bool tir_enter(tir_context *cx, tir_loc loc);
TIR_INLINE void tir_leave(tir_context *cx) { cx->depth--; }

/* Cheap enough for every turn of a long loop. False once the work has failed or the host has cancelled it. */
TIR_INTERNAL bool tir_poll(tir_context *cx);

/* Asks the cancel hook from inside a kernel, on any thread. Once true, it stays so until the next tir_poll. */
TIR_INTERNAL bool tir_is_interrupted(tir_context *cx);

/* Zeroed memory for `count` items, aligned as malloc's, or NULL with the error recorded. Never NULL for count 0. */
TIR_INTERNAL void *tir_alloc(tir_context *cx, int64_t count, size_t size);
/* The same without the zeroing, for bulk data. */
TIR_INTERNAL void *tir_alloc_raw(tir_context *cx, int64_t bytes);
TIR_INTERNAL void tir_free(tir_context *cx, void *memory);
#define TIR_ALLOC(cx, type, count) ((type *)tir_alloc(cx, count, sizeof(type)))

/* Counts bytes against the limit, or gives them back when negative. False if the limit refuses them. */
TIR_INTERNAL bool tir_charge(tir_context *cx, int64_t bytes);

#endif
