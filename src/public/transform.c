/* The public transforms. Each lowers its function in a scratch arena, checks its options against that, and copies
 * the simplified result into the module. */
#include "transform/transform.h"
#include "public/public.h"
#include "simplify/simplify.h"

typedef enum tir_transform_kind {
    TIR_TRANSFORM_BATCH,
    TIR_TRANSFORM_JVP,
    TIR_TRANSFORM_VJP,
    TIR_TRANSFORM_GRAD,
    TIR_TRANSFORM_JACOBIAN
} tir_transform_kind;

#ifdef TIR_NO_TRANSFORMS

static tir_function *tir_transform(tir_function *function, tir_transform_kind kind, const void *options,
                                   tir_error *error) {
    (void)kind;
    (void)options;
    if (tir_have(function, "function", error))
        tir_refuse(error, TIR_ERROR_UNSUPPORTED, "this build leaves out the transforms (TIR_NO_TRANSFORMS)");
    return NULL;
}

#else

/* ---- Options ---- */

static bool tir_check_batch_options(tir_arena *arena, const tir_function *f, const tir_batch_options *options) {
    tir_context *cx = arena->cx;
    tir_values arguments = f->body->arguments;
    if (!options || options->size < 1)
        return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "the batch size must be at least 1, not %lld",
                        options ? (long long)options->size : 0);
    if (options->axes && options->axis_count != arguments.n)
        return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                        "there are %d batch axes, but @%.200s has %d arguments: give one axis, or none, for each",
                        options->axis_count, f->name, arguments.n);
    for (int i = 0; options->axes && i < arguments.n; i++)
        if (options->axes[i] < TIR_UNBATCHED || options->axes[i] > tir_rank_of(arguments.v[i]))
            return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                            "the batch axis of argument %d is %d, but for a %s it must be from 0 to %d, or none", i,
                            options->axes[i], tir_show_type(arena, arguments.v[i]->type), tir_rank_of(arguments.v[i]));
    return true;
}

static bool tir_check_wrt(tir_arena *arena, const tir_function *f, const tir_derivation *how) {
    tir_context *cx = arena->cx;
    tir_values arguments = f->body->arguments;
    bool *seen = TIR_NEW(arena, bool, arguments.n);
    for (int k = 0; seen && k < how->wrt_count; k++) {
        int i = how->wrt[k];
        if (i < 0 || i >= arguments.n)
            return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                            "wrt names argument %d, but @%.200s has %d, counted from 0", i, f->name, arguments.n);
        if (seen[i]) return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "wrt names argument %d twice", i);
        if (!tir_is(tir_dtype_of(arguments.v[i]), TIR_KIND_INEXACT))
            return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                            "wrt names argument %d, a %s, but integers and booleans have no derivative: name float or "
                            "complex arguments",
                            i, tir_show_type(arena, arguments.v[i]->type));
        seen[i] = true;
    }
    return seen != NULL;
}

static bool tir_check_loss(tir_arena *arena, const tir_function *f) {
    tir_values results = f->body->results;
    if (results.n && tir_rank_of(results.v[0]) == 0 && tir_is(tir_dtype_of(results.v[0]), TIR_KIND_FLOAT)) return true;
    return tir_fail(arena->cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                    "grad needs a first result that is a real scalar, but @%.200s gives %s: sum it, or use vjp",
                    f->name, results.n ? tir_show_type(arena, results.v[0]->type) : "nothing");
}

static bool tir_check_jacobian(tir_context *cx, const tir_function *f, const tir_derivation *how, tir_mode mode) {
    bool real = true;
    if (mode != TIR_MODE_AUTO && mode != TIR_MODE_FORWARD && mode != TIR_MODE_REVERSE)
        return tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(), "the mode is %d, which is no tir_mode", (int)mode);
    for (int i = 0; i < how->wrt_count; i++)
        real &= !tir_is(tir_dtype_of(f->body->arguments.v[how->wrt[i]]), TIR_KIND_COMPLEX);
    for (int i = 0; i < f->body->results.n; i++) real &= !tir_is(tir_dtype_of(f->body->results.v[i]), TIR_KIND_COMPLEX);
    return real || tir_fail(cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                            "a Jacobian needs real arguments and results, but @%.200s has complex ones: pass their "
                            "parts, or batch a jvp",
                            f->name);
}

static bool tir_read_derivation(tir_arena *arena, const tir_function *f, tir_transform_kind kind,
                                const tir_derivative_options *options, tir_derivation *how) {
    static const int first_argument = 0;
    tir_values results = f->body->results;
    bool *seeded = TIR_NEW(arena, bool, results.n);
    if (!seeded) return false;
    if (options->wrt_count < 0 || (options->wrt_count > 0) != (options->wrt != NULL))
        return tir_fail(arena->cx, TIR_ERROR_ARGUMENT, tir_nowhere(),
                        "wrt and wrt_count must be given together, and no count may be negative");
    for (int i = 0; i < results.n; i++)
        seeded[i] = kind == TIR_TRANSFORM_GRAD ? i == 0 : tir_is(tir_dtype_of(results.v[i]), TIR_KIND_INEXACT);
    how->strong_zero = options->strong_zero;
    how->wrt = options->wrt ? options->wrt : &first_argument;
    how->wrt_count = options->wrt ? options->wrt_count : 1;
    how->seeded = seeded;
    how->tape_bytes = (int64_t)fmin((double)options->tape_bytes, 0x1p62);
    return tir_check_wrt(arena, f, how) && (kind != TIR_TRANSFORM_GRAD || tir_check_loss(arena, f)) &&
           (kind != TIR_TRANSFORM_JACOBIAN || tir_check_jacobian(arena->cx, f, how, options->mode));
}

/* ---- Names: the old ones stay, and the derivative of x is d(x). Aliases do not stay. ---- */

static const char *tir_name_in(const tir_port *ports, int i) { return ports ? ports[i].name : NULL; }

static const char *tir_derivative_name(tir_arena *arena, const tir_port *ports, int i) {
    return tir_name_in(ports, i) ? tir_arena_format(arena, "d(%s)", ports[i].name) : NULL;
}

static tir_port *tir_keep_names(tir_arena *arena, const tir_port *old, int old_count, int count) {
    tir_port *ports = TIR_NEW(arena, tir_port, count);
    for (int i = 0; ports && i < old_count; i++) ports[i].name = tir_name_in(old, i);
    return ports;
}

static void tir_name_derivatives(tir_arena *arena, tir_function *made, const tir_function *f, tir_transform_kind kind,
                                 const tir_derivation *how) {
    int n = f->body->arguments.n, m = f->body->results.n;
    tir_port *arguments = tir_keep_names(arena, f->arguments, n, made->body->arguments.n);
    tir_port *results = tir_keep_names(arena, f->results, m, made->body->results.n);
    made->arguments = arguments;
    made->results = results;
    if (!arguments || !results || kind == TIR_TRANSFORM_BATCH || kind == TIR_TRANSFORM_JACOBIAN) return;
    tir_port *of_wrt = kind == TIR_TRANSFORM_JVP ? arguments + n : results + m;
    tir_port *of_seeded = kind == TIR_TRANSFORM_JVP ? results + m : arguments + n;
    for (int i = 0; i < how->wrt_count; i++) of_wrt[i].name = tir_derivative_name(arena, f->arguments, how->wrt[i]);
    for (int i = 0; kind != TIR_TRANSFORM_GRAD && i < m; i++)
        if (how->seeded[i]) of_seeded++->name = tir_derivative_name(arena, f->results, i);
}

/* ---- The transforms ---- */

static tir_function *tir_derivative_of(tir_arena *arena, const tir_function *f, tir_transform_kind kind,
                                       const tir_derivative_options *options, tir_derivation *how) {
    static const tir_derivative_options defaults = TIR_ZERO;
    if (!options) options = &defaults;
    if (!tir_read_derivation(arena, f, kind, options, how)) return NULL;
    if (kind == TIR_TRANSFORM_GRAD) return tir_gradient_function(arena, f, how);
    if (kind == TIR_TRANSFORM_JACOBIAN) return tir_jacobian_function(arena, f, how, options->mode);
    return tir_differentiate(arena, f, how, kind == TIR_TRANSFORM_VJP);
}

static tir_function *tir_batch_of(tir_arena *arena, const tir_function *f, const tir_batch_options *options) {
    if (!tir_check_batch_options(arena, f, options)) return NULL;
    return tir_batch_function(arena, f, options->size, options->axes, 0);
}

static tir_function *tir_transform(tir_function *function, tir_transform_kind kind, const void *options,
                                   tir_error *error) {
    if (!tir_have(function, "function", error)) return NULL;
    tir_module *module = function->module;
    tir_arena scratch = tir_arena_of(&module->cx);
    tir_derivation how = TIR_ZERO;
    const tir_function *core =
        tir_require_static(&module->cx, function) ? tir_lower(&scratch, function, NULL, 0) : NULL;
    tir_function *made = NULL;
    if (core && kind == TIR_TRANSFORM_BATCH)
        made = tir_batch_of(&scratch, core, (const tir_batch_options *)options);
    else if (core)
        made = tir_derivative_of(&scratch, core, kind, (const tir_derivative_options *)options, &how);
    if (made) tir_name_derivatives(&scratch, made, core, kind, &how);
    made = tir_failed(&module->cx) ? NULL : tir_simplify(&scratch, made, 0);
    if (made) made = tir_clone_function(&module->arena, made);
    tir_arena_free(&scratch);
    return tir_finish(&module->cx, error) ? made : NULL;
}

#endif

tir_function *tir_batch(tir_function *function, const tir_batch_options *options, tir_error *error) {
    return tir_transform(function, TIR_TRANSFORM_BATCH, options, error);
}

tir_function *tir_jvp(tir_function *function, const tir_derivative_options *options, tir_error *error) {
    return tir_transform(function, TIR_TRANSFORM_JVP, options, error);
}

tir_function *tir_vjp(tir_function *function, const tir_derivative_options *options, tir_error *error) {
    return tir_transform(function, TIR_TRANSFORM_VJP, options, error);
}

tir_function *tir_grad(tir_function *function, const tir_derivative_options *options, tir_error *error) {
    return tir_transform(function, TIR_TRANSFORM_GRAD, options, error);
}

tir_function *tir_jacobian(tir_function *function, const tir_derivative_options *options, tir_error *error) {
    return tir_transform(function, TIR_TRANSFORM_JACOBIAN, options, error);
}

/* ---- Custom derivatives are attributes, which expansion reads ---- */

static const tir_attr *tir_with_rule(tir_arena *arena, const tir_attr *attrs, const char *key, const char *name) {
    const char *copy = name ? tir_arena_text(arena, name, strlen(name)) : NULL;
    return copy ? tir_with_string(arena, attrs, key, copy) : tir_without(arena, attrs, key);
}

static const tir_attr *tir_with_table(tir_arena *arena, const tir_attr *attrs, const char *name,
                                      const tir_attr *items) {
    tir_attr dict = TIR_ZERO;
    dict.kind = TIR_ATTR_DICT;
    dict.items = items;
    return name ? tir_with(arena, attrs, name, &dict) : attrs;
}

static bool tir_attrs_call(const tir_attr *attrs, const char *name) {
    return tir_attr_is(attrs, "call_target_name", name) || tir_attr_is(attrs, "tensorir.jvp", name) ||
           tir_attr_is(attrs, "tensorir.vjp", name);
}

static bool tir_block_calls(const tir_block *block, const char *name) {
    for (const tir_op *op = block->first; op; op = op->next) {
        if (tir_attrs_call(op->attrs, name)) return true;
        for (int i = 0; i < op->regions.n; i++)
            if (tir_block_calls(op->regions.v[i], name)) return true;
    }
    return false;
}

/* Whether a custom call has that name, or will have once it serves as a derivative. */
static bool tir_module_calls(const tir_module *module, const tir_attr *table, const char *name) {
    for (; table; table = table->next)
        if (tir_attrs_call(table->items, name)) return true;
    for (int i = 0; i < module->function_count; i++)
        if (tir_attrs_call(module->functions[i]->attrs, name) || tir_block_calls(module->functions[i]->body, name))
            return true;
    return false;
}

bool tir_set_derivative(tir_module *module, const char *name, const char *jvp, const char *vjp, tir_error *error) {
    if (!tir_have(module, "module", error) || !tir_have(name, "name", error)) return false;
    if (!jvp && !vjp) return tir_refuse(error, TIR_ERROR_ARGUMENT, "name a jvp or a vjp for @%.200s, or both", name);
    tir_arena *arena = &module->arena;
    tir_function *function = tir_lookup(module, name);
    if (function && function->is_declaration) function = NULL;
    const tir_attr *table = tir_attr_find(module->attrs, "tensorir.derivatives");
    table = table && table->kind == TIR_ATTR_DICT ? table->items : NULL;
    if (!function && !(*name && tir_module_calls(module, table, name)))
        return tir_refuse(error, TIR_ERROR_ARGUMENT, "the module has no function or custom call named @%.200s", name);
    const tir_attr *attrs = tir_with_rule(arena, function ? function->attrs : NULL, "tensorir.jvp", jvp);
    attrs = tir_with_rule(arena, attrs, "tensorir.vjp", vjp);
    if (!function) {
        table = tir_with_table(arena, table, tir_arena_text(arena, name, strlen(name)), attrs);
        attrs = tir_with_table(arena, module->attrs, "tensorir.derivatives", table);
    }
    if (!tir_failed(&module->cx)) *(function ? &function->attrs : &module->attrs) = attrs;
    return tir_finish(&module->cx, error);
}
