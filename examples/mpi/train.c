/* usage: mpirun -n RANKS train model.mlir OUT.npy
 * Data-parallel training: each rank differentiates the loss of its own examples, and the program's all_reduce sums the
 * gradients through MPI. Rank 0 writes the weights. */
#define TENSORIR_IMPLEMENTATION
#include "tensorir.h"

#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { GRID = 32, EXAMPLES = GRID * GRID, FEATURES = 3, UNITS = 32, STEPS = 200 };

/* The collectives hook. A group may be any of the ranks, so its members swap messages in turn, which needs no
 * communicator for each group. `user` points to this process's rank. */
static bool all_gather(void *user, const int32_t *group, int count, const void *sent, void *received, size_t size) {
    int self = 0;
    while (group[self] != *(int *)user) self++;
    if (size > INT_MAX) return false;
    for (int distance = 0; distance < count; distance++) {
        int to = (self + distance) % count, from = (self + count - distance) % count;
        if (MPI_Sendrecv(sent, (int)size, MPI_BYTE, group[to], 0, (char *)received + from * size, (int)size, MPI_BYTE,
                         group[from], 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return false;
    }
    return true;
}

/* Rows for the features, and then one for the output. */
typedef float weights[FEATURES + 1][UNITS];

typedef struct share {
    float x[EXAMPLES][FEATURES], y[EXAMPLES];
    int count;
} share;

/* The examples are a saddle, sin 2u sin 2v, on a grid. The ranks take them in turn. */
static void make_share(share *s, int rank, int ranks) {
    for (int i = rank; i < EXAMPLES; i += ranks) {
        int row = i / GRID, column = i % GRID;
        float *x = s->x[s->count];
        x[0] = 2.0f * row / GRID - 1;
        x[1] = 2.0f * column / GRID - 1;
        x[2] = 1;
        s->y[s->count++] = sinf(2 * x[0]) * sinf(2 * x[1]);
    }
}

static tir_tensor over(const tir_tensor *like, void *data) {
    return (tir_tensor){like->dtype, like->rank, like->shape, data};
}

static bool train(tir_module *module, weights w, int rank, int ranks, tir_error *error) {
    static share s;
    make_share(&s, rank, ranks);
    weights gradient;
    float loss = 0, total = 0, rate = 0.04f / EXAMPLES;
    tir_tensor hidden = {TIR_F32, 2, (int64_t[]){FEATURES, UNITS}, w};
    tir_tensor output = {TIR_F32, 1, (int64_t[]){UNITS}, w[FEATURES]}, scalar = {TIR_F32, 0, NULL, NULL};
    tir_tensor local_in[] = {
        hidden, output, {TIR_F32, 2, (int64_t[]){s.count, FEATURES}, s.x}, {TIR_F32, 1, (int64_t[]){s.count}, s.y}};
    tir_tensor local_out[] = {over(&scalar, &loss), over(&hidden, gradient), over(&output, gradient[FEATURES])};
    tir_tensor shared_in[] = {hidden, output, local_out[0], local_out[1], local_out[2], over(&scalar, &rate)};
    tir_tensor shared_out[] = {hidden, output, over(&scalar, &total)};

    tir_function *own_loss = tir_specialize(tir_find(module, "loss", error), local_in, 4, error);
    tir_derivative_options by_weights = {.wrt = (int[]){0, 1}, .wrt_count = 2};
    tir_program *local = tir_compile(tir_grad(own_loss, &by_weights, error), NULL, error);
    tir_runner *differentiate = tir_runner_new(local, NULL, error);

    tir_compile_options on_all_ranks = {.replicas = ranks};
    tir_runner_options through_mpi = {.collectives = {.replica = rank, .all_gather = all_gather, .user = &rank}};
    tir_program *shared = tir_compile(tir_find(module, "descend", error), &on_all_ranks, error);
    tir_runner *descend = tir_runner_new(shared, &through_mpi, error);

    for (int step = 1; step <= STEPS; step++) {
        if (!tir_run(differentiate, local_in, 4, local_out, 3, error)) break;
        if (!tir_run(descend, shared_in, 6, shared_out, 3, error)) break;
        if (rank == 0 && (step == 1 || step % 50 == 0)) printf("step %4d: loss %.6f\n", step, total / EXAMPLES);
    }
    tir_runner_free(differentiate);
    tir_runner_free(descend);
    tir_program_free(local);
    tir_program_free(shared);
    return error->code == TIR_OK;
}

static bool write_bytes(void *file, const void *bytes, size_t size) { return fwrite(bytes, 1, size, file) == size; }

static bool save(const char *path, weights w) {
    tir_tensor all = {TIR_F32, 2, (int64_t[]){FEATURES + 1, UNITS}, w};
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    bool written = tir_write_npy(&all, (tir_writer){write_bytes, file}, NULL);
    return fclose(file) == 0 && written;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: mpirun -n RANKS train model.mlir OUT.npy\n");
        return 2;
    }
    int rank = 0, ranks = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    weights w; /* every rank starts from the same */
    for (int i = 0; i < (FEATURES + 1) * UNITS; i++)
        w[i / UNITS][i % UNITS] = sinf((float)(i * i)) * (i < FEATURES * UNITS ? 1.5f : 0.1f);
    tir_error error = {0};
    tir_module *module = tir_load(argv[1], NULL, &error);
    if (!train(module, w, rank, ranks, &error)) {
        fprintf(stderr, "rank %d: %s\n", rank, error.message);
        MPI_Abort(MPI_COMM_WORLD, 1); /* or else the others would wait for this one */
    }
    tir_module_free(module);
    bool saved = rank != 0 || save(argv[2], w);
    if (!saved) perror(argv[2]);
    MPI_Finalize();
    return !saved;
}
