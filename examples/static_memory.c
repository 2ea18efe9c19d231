/* Parses, compiles and runs a program in one static buffer, with no heap: cc -O2 static_memory.c -lm */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <stdio.h>

/* A moving average of three samples. */
static const char text[] = "func.func @main(%x: tensor<6xf32>) -> tensor<4xf32> {\n"
                           "  %a = stablehlo.slice %x [0:4] : (tensor<6xf32>) -> tensor<4xf32>\n"
                           "  %b = stablehlo.slice %x [1:5] : (tensor<6xf32>) -> tensor<4xf32>\n"
                           "  %c = stablehlo.slice %x [2:6] : (tensor<6xf32>) -> tensor<4xf32>\n"
                           "  %ab = stablehlo.add %a, %b : tensor<4xf32>\n"
                           "  %sum = stablehlo.add %ab, %c : tensor<4xf32>\n"
                           "  %three = stablehlo.constant dense<3.0> : tensor<4xf32>\n"
                           "  %mean = stablehlo.divide %sum, %three : tensor<4xf32>\n"
                           "  return %mean : tensor<4xf32>\n"
                           "}";

typedef struct pool {
    size_t used;
    max_align_t cells[(256 << 10) / sizeof(max_align_t)];
} pool;

/* When the pool is spent, the call in progress fails with TIR_ERROR_MEMORY. */
static void *take(void *user, size_t size) {
    pool *from = user;
    if (size > sizeof from->cells - from->used * sizeof(max_align_t)) return NULL;
    void *memory = from->cells + from->used;
    from->used += (size + sizeof(max_align_t) - 1) / sizeof(max_align_t);
    return memory;
}

int main(void) {
    static pool memory;
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOLBF, sizeof output); /* or else printf would allocate */

    /* Without a `release` hook nothing is given back, so the handles need no freeing. */
    const tir_options options = {.allocator = {.allocate = take, .user = &memory}};
    tir_error error = {0};
    tir_module *module = tir_parse(text, sizeof text - 1, &options, &error);
    tir_program *program = tir_compile(tir_find(module, "main", &error), NULL, &error);
    tir_runner *runner = tir_runner_new(program, NULL, &error);

    float samples[6] = {3, 6, 9, 0, 3, 12}, means[4] = {0};
    tir_tensor in = {TIR_F32, 1, (int64_t[]){6}, samples}, out = {TIR_F32, 1, (int64_t[]){4}, means};
    if (!tir_run(runner, &in, 1, &out, 1, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%g %g %g %g, in %d bytes\n", means[0], means[1], means[2], means[3],
           (int)(memory.used * sizeof(max_align_t)));
    return !(means[0] == 6 && means[1] == 5 && means[2] == 4 && means[3] == 5);
}
