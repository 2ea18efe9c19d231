/* The commands that print a program: `print` and the four transforms. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

typedef tir_function *derivative_function(tir_function *, const tir_derivative_options *, tir_error *);

void print_command(const request *asked, const source *program, tir_error *error) {
    tir_module *module = parse_source(asked, program, 1, error);
    tir_module_print(module, file_writer(stdout), error);
    tir_module_free(module);
}

/* Integers, which have no derivative, may share a name with floats: a step count among a model's weights. */
static bool is_inexact(tir_dtype dtype) { return !strchr("iu", *tir_dtype_name(dtype)); }

/* NULL if --wrt is not given. */
static int *read_wrt(const char *list, const tir_signature *signature, int *count, tir_error *error) {
    *count = 0;
    if (!list) return NULL;
    int *wrt = (int *)allocate((size_t)signature->input_count, sizeof *wrt, error);
    for (size_t size; *list && !error->code; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        int before = *count, first = first_input_of(list, size, signature, error);
        for (int i = first; i >= 0 && i < signature->input_count; i++) {
            if (!stands_for(list, size, signature, i) || !is_inexact(signature->inputs[i].dtype)) continue;
            for (int k = 0; k < *count; k++)
                if (wrt[k] == i) fail(error, "--wrt lists input %d twice", i);
            if (!error->code) wrt[(*count)++] = i;
        }
        if (*count == before) fail(error, "--wrt %.*s has no derivative: it is not float or complex", (int)size, list);
    }
    return wrt;
}

/* NULL if --axes is not given. */
static int *read_axes(const char *list, const tir_signature *signature, int *count, tir_error *error) {
    *count = 0;
    int *axes = list ? (int *)allocate(strlen(list) + (size_t)signature->input_count, sizeof *axes, error) : NULL;
    int64_t axis;
    if (!axes || !strchr(list, '=')) {
        while (axes && next_number(&list, ',', &axis)) axes[(*count)++] = (int)axis;
        return axes;
    }
    while (*count < signature->input_count) axes[(*count)++] = TIR_UNBATCHED;
    while (*list) {
        const char *word = list;
        size_t size = strcspn(word, "=");
        list += size + 1;
        next_number(&list, ',', &axis);
        for (int i = first_input_of(word, size, signature, error); i >= 0 && i < *count; i++)
            if (stands_for(word, size, signature, i)) axes[i] = (int)axis;
    }
    return axes;
}

/* Differentiates, or without `derivative` batches. */
static void transform(const request *asked, const source *program, derivative_function *derivative, tir_error *error) {
    tir_module *module = parse_source(asked, program, 1, error);
    tir_function *function = find_shaped(asked, module, error);
    const tir_signature *signature = tir_function_signature(function, error);
    int count = 0, *list = NULL;
    if (signature)
        list = derivative ? read_wrt(asked->wrt, signature, &count, error)
                          : read_axes(asked->axes, signature, &count, error);
    if (error->code) function = NULL;
    if (derivative)
        function = derivative(
            function, &(tir_derivative_options){.wrt = list, .wrt_count = count, .strong_zero = asked->strong_zero},
            error);
    else
        function = tir_batch(function, &(tir_batch_options){(int64_t)asked->size, list, count}, error);
    tir_function_print(function, file_writer(stdout), error);
    tir_module_free(module);
    free(list);
}

void batch_command(const request *asked, const source *program, tir_error *error) {
    transform(asked, program, NULL, error);
}

void jvp_command(const request *asked, const source *program, tir_error *error) {
    transform(asked, program, tir_jvp, error);
}

void vjp_command(const request *asked, const source *program, tir_error *error) {
    transform(asked, program, tir_vjp, error);
}

void grad_command(const request *asked, const source *program, tir_error *error) {
    transform(asked, program, tir_grad, error);
}
