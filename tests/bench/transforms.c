/* What the transforms cost. `transforms SUITES` reads its programs from that folder, and fails if a goal is missed.
 *
 *     cc -O2 -I. tests/bench/transforms.c -lm -o build/transforms
 *
 * Times are the least of many tries. Float inputs are small made-up numbers, and any others zeros. */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_PORTS = 64, TRIES = 40 };

static const double most_milliseconds = 10, most_ratio = 4;

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static tir_module *load(const char *folder, const char *name, tir_error *error) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.mlir", folder, name);
    return tir_load(path, NULL, error);
}

/* By every float argument. */
static tir_function *vjp_of(tir_function *function, tir_error *error) {
    const tir_signature *signature = tir_function_signature(function, error);
    int wrt[MOST_PORTS];
    tir_derivative_options options = {.wrt = wrt};
    for (int i = 0; signature && i < signature->input_count && i < MOST_PORTS; i++)
        if (signature->inputs[i].dtype == TIR_F32 || signature->inputs[i].dtype == TIR_F64)
            wrt[options.wrt_count++] = i;
    return tir_vjp(function, &options, error);
}

static bool time_compiling(const char *folder, const char *name, int64_t size, tir_error *error) {
    tir_module *module = load(folder, name, error);
    tir_function *function = tir_find(module, NULL, error);
    tir_batch_options batch = {.size = size};
    double best = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double start = seconds();
        tir_program *program = tir_compile(vjp_of(tir_batch(function, &batch, error), error), NULL, error);
        best = fmin(best, 1e3 * (seconds() - start));
        tir_program_free(program);
    }
    tir_module_free(module);
    printf("%-44s batch %4d, vjp and compile: %6.2f ms\n", name, (int)size, best);
    return best < most_milliseconds;
}

static tir_tensor filled(tir_tensor x) {
    size_t size = tir_tensor_bytes(&x);
    x.data = calloc(size + 1, 1);
    for (size_t i = 0; x.dtype == TIR_F32 && i < size / sizeof(float); i++)
        ((float *)x.data)[i] = sinf((float)i + 1) / 2;
    for (size_t i = 0; x.dtype == TIR_F64 && i < size / sizeof(double); i++)
        ((double *)x.data)[i] = sin((double)i + 1) / 2;
    return x;
}

/* Of one run, in microseconds. */
static double time_running(tir_function *function, tir_error *error) {
    tir_program *program = tir_compile(function, NULL, error);
    tir_runner *runner = tir_runner_new(program, NULL, error);
    const tir_signature *signature = tir_program_signature(program);
    int n = runner ? signature->input_count : 0, m = runner ? signature->output_count : 0, runs = 1;
    tir_tensor *ports = calloc((size_t)(n + m + 1), sizeof *ports);
    double best = INFINITY;
    for (int i = 0; i < n + m; i++) ports[i] = filled(i < n ? signature->inputs[i] : signature->outputs[i - n]);
    for (int i = 0; i < TRIES && !error->code; i++) {
        double start = seconds();
        for (int run = 0; run < runs; run++) tir_run(runner, ports, n, ports + n, m, error);
        double elapsed = seconds() - start;
        if (elapsed > 0) best = fmin(best, 1e6 * elapsed / runs);
        if (elapsed < 1e-3) runs *= 2;
    }
    for (int i = 0; i < n + m; i++) free(ports[i].data);
    free(ports);
    tir_runner_free(runner);
    tir_program_free(program);
    return best;
}

static bool time_vjp(const char *folder, const char *name, tir_error *error) {
    tir_module *module = load(folder, name, error);
    tir_function *function = tir_find(module, NULL, error);
    double plain = time_running(function, error), reversed = time_running(vjp_of(function, error), error);
    tir_module_free(module);
    printf("%-44s %8.2f us, vjp %8.2f us: %.2f times\n", name, plain, reversed, reversed / plain);
    return reversed <= most_ratio * plain;
}

int main(int argc, char **argv) {
    tir_error error = {0};
    bool met = true;
    if (argc != 2) {
        fprintf(stderr, "usage: %s SUITES\n", argv[0]);
        return 2;
    }
    met &= time_compiling(argv[1], "field/transform/batched_lu_solve", 3, &error);
    met &= time_compiling(argv[1], "field/transform/batched_lu_solve", 3000, &error);
    met &= time_vjp(argv[1], "transforms/programs/mlp", &error);
    met &= time_vjp(argv[1], "transforms/programs/attention_block", &error);
    met &= time_vjp(argv[1], "transforms/programs/kalman_log_likelihood", &error);
    if (error.code) fprintf(stderr, "%s\n", error.message);
    return error.code || !met;
}
