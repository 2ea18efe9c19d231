/* Lists of tensors, and the inputs that the command line names. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

/* One block holds the data and then the shape. */
static bool copy_tensor(tir_tensor *copy, const tir_tensor *like, tir_error *error) {
    size_t size = tir_tensor_bytes(like), shape_at = (size + 7) / 8 * 8;
    size_t shape_size = (size_t)like->rank * sizeof(int64_t);
    char *block = (char *)allocate_data(size > SIZE_MAX / 2 ? size : shape_at + shape_size, error);
    if (!block) return false;
    if (like->data) memcpy(block, like->data, size);
    if (like->rank) memcpy(block + shape_at, like->shape, shape_size);
    *copy = (tir_tensor){like->dtype, like->rank, (const int64_t *)(void *)(block + shape_at), block};
    return true;
}

bool new_tensors(tensor_list *list, const tir_tensor *like, int count, tir_error *error) {
    list->items = (tir_tensor *)allocate((size_t)count, sizeof *list->items, error);
    list->count = list->items ? count : 0;
    for (int i = 0; like && i < list->count; i++)
        if (!copy_tensor(&list->items[i], &like[i], error)) return false;
    return list->items != NULL;
}

void free_tensors(tensor_list *list) {
    for (int i = 0; i < list->count; i++) free_data(list->items[i].data);
    free(list->items);
    *list = (tensor_list){0};
}

/* A word that is neither a file nor like a literal is taken for a missing file. */
static bool is_literal(const char *word) {
    static const char *const starts[] = {"true", "false", "nan", "inf", "NaN", "Inf"};
    if (file_exists(word) || strchr(word, '/') || strstr(word, ".np")) return false;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(word, starts[i], strlen(starts[i])) == 0) return true;
    return strchr("[(+-. 0123456789", *word) != NULL;
}

static bool take_tensor(tir_archive *archive, const char *name, const tir_tensor *like, tir_tensor *input,
                        tir_error *error) {
    tir_tensor found;
    return tir_archive_get(archive, name, like, &found, error) && copy_tensor(input, &found, error);
}

static void read_input(const char *word, const tir_signature *signature, int index, tir_tensor *input,
                       tir_error *error) {
    const tir_tensor *like = &signature->inputs[index];
    bool literal = is_literal(word);
    char label[400];
    snprintf(label, sizeof label, literal ? "input %d" : "input %d (%s)", index, word);
    tir_options options = {.file = label};
    tir_archive *archive = literal ? tir_archive_parse(word, strlen(word), like->dtype, &options, error)
                                   : tir_archive_load(word, &options, error);
    if (tir_archive_tensor_name(archive, 1)) fail(error, "%s holds several tensors: give it with --weights", word);
    take_tensor(archive, NULL, like, input, error);
    tir_archive_free(archive);
}

/* The = of NAME=X, or NULL. */
static const char *name_end(const char *word) { return file_exists(word) ? NULL : strchr(word, '='); }

static void read_named_input(const char *word, const tir_signature *signature, tir_tensor *inputs, tir_error *error) {
    const char *end = name_end(word);
    if (!end) return;
    char name[1024];
    snprintf(name, sizeof name, "%.*s", (int)(end - word), word);
    int index = tir_find_input(signature, name, error);
    if (index < 0) return;
    if (inputs[index].data)
        fail(error, "input %s is given twice", name);
    else
        read_input(end + 1, signature, index, &inputs[index], error);
}

static void read_weights(const char *path, const tir_signature *signature, tir_tensor *inputs, tir_error *error) {
    tir_archive *archive = tir_archive_load(path, NULL, error);
    const char *name;
    int matches = 0;
    for (int i = 0; error->code == TIR_OK && (name = tir_archive_tensor_name(archive, i)); i++) {
        int index = tir_find_input(signature, name, NULL);
        matches += index >= 0;
        if (index >= 0 && !inputs[index].data)
            take_tensor(archive, name, &signature->inputs[index], &inputs[index], error);
    }
    if (matches == 0) fail(error, "no tensor in %s has the name of an input: `tensorir info` lists those", path);
    tir_archive_free(archive);
}

/* Named inputs come first, then the weights; the other --input words fill what is left, in order. */
bool read_inputs(const request *asked, tir_function *function, tensor_list *inputs, tir_error *error) {
    const tir_signature *signature = tir_function_signature(function, error);
    if (!signature || !new_tensors(inputs, NULL, signature->input_count, error)) return false;
    for (int i = 0; i < asked->inputs.count && !error->code; i++)
        read_named_input(asked->inputs.items[i], signature, inputs->items, error);
    for (int i = 0; i < asked->weights.count && !error->code; i++)
        read_weights(asked->weights.items[i], signature, inputs->items, error);
    int next = 0;
    for (int i = 0; i < asked->inputs.count && !error->code; i++) {
        if (name_end(asked->inputs.items[i])) continue;
        while (next < inputs->count && inputs->items[next].data) next++;
        if (next == inputs->count) return fail(error, "too many inputs: the function takes %d", inputs->count);
        read_input(asked->inputs.items[i], signature, next, &inputs->items[next], error);
    }
    for (; next < inputs->count && !error->code; next++) {
        const char *name = signature->input_names[next];
        if (!inputs->items[next].data)
            fail(error, "input %d%s%s, a %s, is missing: the function takes %d; give each with --input or --weights",
                 next, *name ? ", " : "", name, show_type(&signature->inputs[next]).text, inputs->count);
    }
    return error->code == TIR_OK;
}
