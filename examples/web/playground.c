/* The page's side of tensorir, compiled to WebAssembly. worker.js makes an instance for each request and then drops
 * it, which frees everything. */
#define TENSORIR_IMPLEMENTATION
#define TIR_NO_STDIO
#include "tensorir.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__
#define IMPORT(name) __attribute__((import_module("page"), import_name(#name))) name
#else
#define IMPORT(name) name
#endif

/* worker.js has these. A value is a result, or its derivative by input `by` unless that is -1; page_write takes its
 * text, and returns false when it has enough. `input` is the one that an error is about, or -1. */
void IMPORT(page_input)(const char *name, const char *dtype, int rank, const int64_t *shape);
const char *IMPORT(page_input_text)(int input);
void IMPORT(page_value)(const char *name, int result, int by, const char *dtype, int rank, const int64_t *shape);
bool IMPORT(page_write)(void *user, const void *bytes, size_t size);
void IMPORT(page_error)(const char *message, int line, int input);

enum { MOST_TENSORS = 256, MEMORY_LIMIT = 256 << 20 };
typedef enum action { DESCRIBE, RUN, DIFFERENTIATE } action;

static bool refuse(tir_error *error, const char *message) {
    error->code = TIR_ERROR_LIMIT;
    snprintf(error->message, sizeof error->message, "error: %s", message);
    return false;
}

/* A few bytes of text can ask for any size, so inputs and results share a budget. */
static bool give_memory(tir_tensor *tensor, tir_error *error) {
    static size_t left = MEMORY_LIMIT;
    size_t size = tir_tensor_bytes(tensor);
    tensor->data = size <= left ? malloc(size + 1) : NULL;
    if (!tensor->data) return refuse(error, "the inputs and results take more than this page's 256 MiB");
    left -= size;
    return true;
}

/* A literal of the input's shape, or one number for all its elements. */
static bool read_input(const char *text, const tir_tensor *like, tir_tensor *input, tir_error *error) {
    tir_archive *literal = tir_archive_parse(text, strlen(text), like->dtype, &(tir_options){.file = "input"}, error);
    tir_tensor one;
    if (!tir_archive_get(literal, NULL, NULL, &one, error)) return false;
    bool dynamic = like->rank < 0;
    for (int axis = 0; axis < like->rank; axis++) dynamic |= like->shape[axis] < 0;
    if (one.rank > 0 || dynamic) return tir_archive_get(literal, NULL, like, input, error);
    *input = *like;
    if (!give_memory(input, error)) return false;
    size_t step = tir_tensor_bytes(&one), size = tir_tensor_bytes(input);
    for (size_t at = 0; at < size; at += step) memcpy((char *)input->data + at, one.data, step);
    return true;
}

/* Lists the indices of the tensors that hold floats, and returns their number. */
static int list_floats(const tir_tensor *tensors, int count, int *indices) {
    int floats = 0;
    for (int i = 0; i < count; i++)
        if (tensors[i].dtype == TIR_BF16 || tir_dtype_name(tensors[i].dtype)[0] == 'f') indices[floats++] = i;
    return floats;
}

static bool has_few_tensors(const tir_signature *signature, tir_error *error) {
    if (!signature) return false;
    if (signature->input_count <= MOST_TENSORS && signature->output_count <= MOST_TENSORS) return true;
    return refuse(error, "this page shows at most 256 inputs, and 256 results and derivatives");
}

static void show(const tir_signature *plain, int result, int by, const tir_tensor *value) {
    page_value(plain->output_names[result], result, by, tir_dtype_name(value->dtype), value->rank, value->shape);
    tir_write_literal(value, (tir_writer){page_write, NULL}, NULL);
}

/* To differentiate is to take the Jacobian of each float result by each float input. */
static bool evaluate(tir_function *function, const tir_tensor *inputs, action what, tir_error *error) {
    const tir_signature *plain = tir_function_signature(function, error);
    if (!plain) return false;
    int wrt[MOST_TENSORS], wrt_count = list_floats(plain->inputs, plain->input_count, wrt);
    int of[MOST_TENSORS], of_count = list_floats(plain->outputs, plain->output_count, of);
    if (what == DIFFERENTIATE) {
        if (!wrt_count || !of_count)
            return refuse(error, "to differentiate, a function needs a float input and result");
        function = tir_jacobian(function, &(tir_derivative_options){.wrt = wrt, .wrt_count = wrt_count}, error);
    }
    const tir_signature *signature = tir_function_signature(function, error);
    if (!has_few_tensors(signature, error)) return false;
    tir_runner *runner = tir_runner_new(tir_compile(function, NULL, error), NULL, error);
    if (!runner) return false;

    tir_tensor outputs[MOST_TENSORS];
    for (int i = 0; i < signature->output_count; i++) {
        outputs[i] = signature->outputs[i];
        if (!give_memory(&outputs[i], error)) return false;
    }
    if (!tir_run(runner, inputs, plain->input_count, outputs, signature->output_count, error)) return false;
    for (int i = 0; i < signature->output_count; i++) {
        int jacobian = i - plain->output_count;
        if (jacobian < 0)
            show(plain, i, -1, &outputs[i]);
        else
            show(plain, of[jacobian / wrt_count], wrt[jacobian % wrt_count], &outputs[i]);
    }
    return true;
}

void answer(const char *text, size_t size, action what) {
    tir_error error = {0};
    tir_module *module = tir_parse(text, size, &(tir_options){.file = "program", .memory_limit = MEMORY_LIMIT}, &error);
    tir_function *function = tir_find(module, NULL, &error);
    const tir_signature *signature = tir_function_signature(function, &error);
    if (!has_few_tensors(signature, &error)) {
        page_error(error.message, error.line, -1);
        return;
    }
    tir_tensor inputs[MOST_TENSORS];
    for (int i = 0; i < signature->input_count; i++) {
        const tir_tensor *like = &signature->inputs[i];
        page_input(signature->input_names[i], tir_dtype_name(like->dtype), like->rank, like->shape);
        if (what != DESCRIBE && !read_input(page_input_text(i), like, &inputs[i], &error)) {
            page_error(error.message, 0, i);
            return;
        }
    }
    if (what != DESCRIBE &&
        !evaluate(tir_specialize(function, inputs, signature->input_count, &error), inputs, what, &error))
        page_error(error.message, error.line, -1);
}
