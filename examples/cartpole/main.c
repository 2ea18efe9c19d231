/* usage: cartpole dynamics.mlir OUT.svg
 * Swings a simulated pole up and balances it, through a knock. Fails if it ends fallen, or if the loop allocates. */
#define _POSIX_C_SOURCE 200809L
#define TENSORIR_IMPLEMENTATION
#include "cartpole.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEPS = 400, KNOCK_STEP = 200 };

/* One period of the world. It is not the controller's model: it solves Lagrange's equations in finer steps, and has
 * friction. */
static void simulate(double x[STATES], double force) {
    const double cart = 1.0, bob = 0.3, gravity = 9.81, friction = 0.1, dt = PERIOD / 100;
    for (int i = 0; i < 100; i++) {
        double m11 = cart + bob, m12 = bob * LENGTH * cos(x[ANGLE]), m22 = bob * LENGTH * LENGTH;
        double push = force - friction * x[SPEED] + bob * LENGTH * x[SPIN] * x[SPIN] * sin(x[ANGLE]);
        double torque = bob * gravity * LENGTH * sin(x[ANGLE]), determinant = m11 * m22 - m12 * m12;
        x[SPEED] += dt * (m22 * push - m12 * torque) / determinant;
        x[SPIN] += dt * (m11 * torque - m12 * push) / determinant;
        x[POSITION] += dt * x[SPEED];
        x[ANGLE] += dt * x[SPIN];
    }
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static bool control(controller *c, sample *samples, double *times, tir_error *error) {
    double state[STATES] = {[ANGLE] = PI - 0.05}; /* hanging, and a little to one side so that there is a way up */
    for (int step = 0; step < STEPS; step++) {
        if (step == KNOCK_STEP) state[SPIN] += 1.5;
        memcpy(samples[step].state, state, sizeof state);
        double start = microseconds();
        if (!controller_step(c, state, &samples[step].force, error)) return false;
        times[step] = microseconds() - start;
        simulate(state, samples[step].force);
    }
    return true;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Returns whether the pole stood within a degree of upright for the last second. */
static bool report(const sample *samples, double *times) {
    int standing = 0;
    while (standing < STEPS && cos(samples[STEPS - 1 - standing].state[ANGLE]) > cos(PI / 180)) standing++;
    const double *last = samples[STEPS - 1].state;
    printf("end: %.3f degrees from upright and %.3f m from the centre; within a degree for the last %.2f s\n",
           remainder(last[ANGLE], 2 * PI) * 180 / PI, last[POSITION], standing * PERIOD);
    qsort(times, STEPS, sizeof *times, ascending);
    printf("step: median %.0f us, worst %.0f us, of a period of %.0f us\n", times[STEPS / 2], times[STEPS - 1],
           PERIOD * 1e6);
    return standing * PERIOD >= 1;
}

static void *count_and_allocate(void *user, size_t size) {
    ++*(int *)user;
    return malloc(size);
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: cartpole dynamics.mlir OUT.svg\n");
        return 2;
    }
    static controller c;
    static sample samples[STEPS];
    static double times[STEPS];
    int allocations = 0;
    tir_error error = {0};
    tir_options options = {.allocator = {count_and_allocate, release, &allocations}};
    tir_module *module = tir_load(argv[1], &options, &error);
    bool ready = controller_init(&c, tir_find(module, "main", &error), &error);
    tir_module_free(module);

    int before = allocations;
    bool ran = ready && control(&c, samples, times, &error);
    int during = allocations - before;
    controller_free(&c);
    if (!ran) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    bool upright = report(samples, times);
    printf("allocations: %d before the loop, %d in it\n", before, during);
    if (!draw(argv[2], samples, STEPS)) {
        perror(argv[2]);
        return 1;
    }
    return !upright || during != 0;
}
