/* The gradient of a loss by the weights of its model, both from tensorir_export.py: cc -O2 gradient.c -lm
 * README.md shows how to export the two files that it reads. */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST = 64 };

int main(void) {
    float x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}}, y[4][1] = {{0}, {1}, {1}, {0}};
    tir_tensor inputs[MOST] = {0}, outputs[MOST] = {0};
    tir_error error = {0};
    tir_module *module = tir_load("loss.mlir", NULL, &error);
    tir_archive *weights = tir_archive_load("loss.safetensors", NULL, &error);
    tir_function *loss = tir_find(module, "main", &error);
    const tir_signature *takes = tir_function_signature(loss, &error);

    /* The inputs are the weights, then x and y. The results of the gradient are the loss, then one for each weight. */
    int wrt[MOST], count = 0;
    for (; takes && count < takes->input_count - 2 && count < MOST - 2; count++) {
        tir_archive_get(weights, takes->input_names[count], &takes->inputs[count], &inputs[count], &error);
        wrt[count] = count;
    }
    inputs[count] = (tir_tensor){TIR_F32, 2, (int64_t[]){4, 2}, x};
    inputs[count + 1] = (tir_tensor){TIR_F32, 2, (int64_t[]){4, 1}, y};

    tir_function *gradient = tir_grad(loss, &(tir_derivative_options){.wrt = wrt, .wrt_count = count}, &error);
    tir_program *program = tir_compile(gradient, NULL, &error);
    tir_runner *runner = tir_runner_new(program, NULL, &error);
    const tir_signature *gives = tir_program_signature(program);
    for (int i = 0; gives && i <= count; i++) {
        outputs[i] = gives->outputs[i];
        outputs[i].data = malloc(tir_tensor_bytes(&outputs[i]));
    }
    if (!error.code && gives && tir_run(runner, inputs, count + 2, outputs, count + 1, &error))
        for (int i = 0; i <= count; i++) printf("%s: %.4f\n", gives->output_names[i], *(float *)outputs[i].data);
    else
        fprintf(stderr, "%s\n", error.message);

    for (int i = 0; i <= count; i++) free(outputs[i].data);
    tir_runner_free(runner);
    tir_program_free(program);
    tir_archive_free(weights);
    tir_module_free(module);
    return error.code != TIR_OK;
}
