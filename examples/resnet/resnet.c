/* ResNet-18 names what a photo shows. It runs in the folder that export_resnet.py fills, and leaves logits.npy there:
 *
 *     cc -O2 resnet.c -lm -o resnet
 *     ./resnet */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WEIGHTS = 102, CLASSES = 1000, SHOWN = 5, RUNS = 20 };

/* The weights are bound: they leave the signature, and what depends on them alone is computed here. */
static tir_program *compile(tir_archive *weights, tir_error *error) {
    tir_module *module = tir_load("resnet.mlir", NULL, error);
    tir_function *function = tir_find(module, "main", error);
    const tir_signature *signature = tir_function_signature(function, error);
    tir_tensor bound[WEIGHTS] = {0};
    for (int i = 0; signature && i < signature->input_count && i < WEIGHTS; i++)
        tir_archive_get(weights, signature->input_names[i], &signature->inputs[i], &bound[i], error);
    tir_compile_options options = {.bound = bound, .bound_count = WEIGHTS};
    tir_program *program = error->code ? NULL : tir_compile(function, &options, error);
    tir_module_free(module);
    return program;
}

static bool print_best(const float *logits) {
    FILE *labels = fopen("labels.txt", "r");
    if (!labels) return perror("labels.txt"), false;
    char lines[SHOWN][300] = {{0}}, label[256];
    for (int i = 0; i < CLASSES && fgets(label, sizeof label, labels); i++) {
        int rank = 0;
        for (int j = 0; j < CLASSES; j++) rank += logits[j] > logits[i];
        if (rank < SHOWN) snprintf(lines[rank], sizeof lines[rank], "%8.3f  %s", logits[i], label);
    }
    fclose(labels);
    for (int rank = 0; rank < SHOWN; rank++) fputs(lines[rank], stdout);
    return true;
}

static bool write_bytes(void *file, const void *bytes, size_t size) { return fwrite(bytes, 1, size, file) == size; }

static bool save(const tir_tensor *logits, tir_error *error) {
    FILE *file = fopen("logits.npy", "wb");
    bool written = file && tir_write_npy(logits, (tir_writer){write_bytes, file}, error);
    if (!file || fclose(file) != 0) return perror("logits.npy"), false;
    return written;
}

int main(void) {
    float logits[CLASSES];
    tir_tensor image = {0}, output = {TIR_F32, 2, (int64_t[]){1, CLASSES}, logits};
    tir_error error = {0};
    tir_archive *weights = tir_archive_load("model.safetensors", NULL, &error);
    tir_archive *photo = tir_archive_load("image.npy", NULL, &error);
    tir_archive_get(photo, NULL, NULL, &image, &error);
    tir_program *program = compile(weights, &error);
    tir_runner *runner = tir_runner_new(program, NULL, &error);

    bool done = tir_run(runner, &image, 1, &output, 1, &error) && print_best(logits) && save(&output, &error);
    clock_t start = clock();
    for (int run = 0; done && run < RUNS; run++) done = tir_run(runner, &image, 1, &output, 1, &error);
    if (done) printf("%.2f ms an image\n", 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC / RUNS);
    if (error.code) fprintf(stderr, "%s\n", error.message);

    tir_runner_free(runner);
    tir_program_free(program);
    tir_archive_free(photo);
    tir_archive_free(weights);
    return !done;
}
