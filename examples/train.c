/* Trains a 10-10-10 tanh network from its forward program alone: cc -O2 train.c -lm */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <math.h>
#include <stdio.h>

static const char text[] =
    "!rows = tensor<2x10xf32>\n"
    "!weights = tensor<10x10xf32>\n"
    "!bias = tensor<10xf32>\n"
    "func.func private @dense(%x: !rows, %w: !weights, %b: !bias) -> !rows {\n"
    "  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!rows, !weights) -> !rows\n"
    "  %1 = stablehlo.broadcast_in_dim %b, dims = [1] : (!bias) -> !rows\n"
    "  %2 = stablehlo.add %0, %1 : !rows\n"
    "  %3 = stablehlo.tanh %2 : !rows\n"
    "  return %3 : !rows\n"
    "}\n"
    "func.func @loss(%x: !rows, %w1: !weights, %b1: !bias, %w2: !weights, %b2: !bias) -> tensor<f32> {\n"
    "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
    "  %0 = call @dense(%x, %w1, %b1) : (!rows, !weights, !bias) -> !rows\n"
    "  %1 = call @dense(%0, %w2, %b2) : (!rows, !weights, !bias) -> !rows\n"
    "  %2 = stablehlo.multiply %1, %1 : !rows\n"
    "  %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [0, 1]\n"
    "      : (!rows, tensor<f32>) -> tensor<f32>\n"
    "  return %3 : tensor<f32>\n"
    "}";

enum { PORTS = 5, MOST_ELEMENTS = 100, STEPS = 200 };

/* The inputs are x and the four parameters. The outputs are the loss and the parameters' gradients. */
static bool train(tir_runner *runner, const tir_signature *signature, tir_error *error) {
    static float values[PORTS][MOST_ELEMENTS], results[PORTS][MOST_ELEMENTS];
    tir_tensor inputs[PORTS], outputs[PORTS];
    for (int i = 0; i < PORTS; i++) {
        inputs[i] = signature->inputs[i];
        inputs[i].data = values[i];
        outputs[i] = signature->outputs[i];
        outputs[i].data = results[i];
        for (int k = 0; k < MOST_ELEMENTS; k++) values[i][k] = 0.4f * sinf((float)(k * k + i));
    }
    for (int step = 0; step <= STEPS; step++) {
        if (!tir_run(runner, inputs, PORTS, outputs, PORTS, error)) return false;
        if (step % 50 == 0) printf("step %3d: loss %.6f\n", step, results[0][0]);
        for (int i = 1; i < PORTS; i++)
            for (size_t k = 0; k < tir_tensor_bytes(&inputs[i]) / sizeof(float); k++)
                values[i][k] -= 0.02f * results[i][k];
    }
    return true;
}

int main(void) {
    tir_error error = {0};
    tir_module *module = tir_parse(text, sizeof text - 1, NULL, &error);
    tir_derivative_options by_parameters = {.wrt = (int[]){1, 2, 3, 4}, .wrt_count = 4};
    tir_function *gradient = tir_grad(tir_find(module, "loss", &error), &by_parameters, &error);
    tir_program *program = tir_compile(gradient, NULL, &error);
    tir_runner *runner = tir_runner_new(program, NULL, &error);
    if (!runner || !train(runner, tir_program_signature(program), &error)) fprintf(stderr, "%s\n", error.message);

    tir_runner_free(runner);
    tir_program_free(program);
    tir_module_free(module);
    return error.code != TIR_OK;
}
