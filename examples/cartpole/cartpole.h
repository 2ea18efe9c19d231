/* What the controller, the simulation and the drawing share. */
#ifndef CARTPOLE_H
#define CARTPOLE_H

#include "tensorir.h"

/* A state's entries, in metres, radians from upright and seconds. */
enum { POSITION, ANGLE, SPEED, SPIN, STATES };

/* The periods that a plan looks ahead, and the step sizes that its line search tries at once. */
enum { HORIZON = 60, TRIALS = 8 };

#define PI 3.14159265358979323846
#define PERIOD 0.02     /* s */
#define LENGTH 0.6      /* m */
#define MOST_FORCE 12.0 /* N */

typedef struct compiled {
    tir_program *program;
    tir_runner *runner;
} compiled;

typedef struct plan {
    double states[HORIZON + 1][STATES], forces[HORIZON], cost;
} plan;

typedef struct controller {
    compiled advance;   /* one period, for each trial */
    compiled linearize; /* the Jacobians, for each period of the horizon */
    plan best;
    double nudges[HORIZON], gains[HORIZON][STATES]; /* the change to each force, and its feedback on the state */
} controller;

/* `step` maps a state and a force to the next state. Call controller_free even after a failure. */
bool controller_init(controller *c, tir_function *step, tir_error *error);
void controller_free(controller *c);

/* Plans from the measured state, and gives the force for the next period. */
bool controller_step(controller *c, const double state[STATES], double *force, tir_error *error);

typedef struct sample {
    double state[STATES], force;
} sample;

/* Writes an SVG file. */
bool draw(const char *path, const sample *samples, int count);

#endif
