/* A machine's memory, and profiles. */
#include "exec/machine.h"

/* The parts of a machine's memory, in order. */
enum { TIR_PART_HEAD, TIR_PART_SLOTS, TIR_PART_CELLS, TIR_PART_WORKSPACE, TIR_PART_SCRATCH, TIR_PART_END };

static int64_t tir_whole_lines(int64_t bytes) {
    return tir_size_add(bytes, TIR_ALIGNMENT - 1) / TIR_ALIGNMENT * TIR_ALIGNMENT;
}

static int64_t tir_part_offset(const tir_plan *plan, int workers, int part) {
    const int64_t sizes[TIR_PART_END] = {
        (int64_t)sizeof(tir_machine), ((int64_t)plan->slot_count + plan->pointer_count) * (int64_t)sizeof(void *),
        plan->cell_size + TIR_SLACK, plan->workspace_size, tir_size_mul(tir_whole_lines(plan->scratch_size), workers)};
    int64_t offset = 0;
    for (int i = 0; i < part; i++) offset = tir_size_add(offset, tir_whole_lines(sizes[i]));
    return offset;
}

int64_t tir_machine_size(const tir_plan *plan, int workers) { return tir_part_offset(plan, workers, TIR_PART_END); }

tir_machine *tir_machine_init(void *memory, const tir_plan *plan, const tir_host *host, int workers,
                              tir_parallel_for parallel_for) {
    char *start = (char *)memory, *cells = start + tir_part_offset(plan, workers, TIR_PART_CELLS);
    memset(memory, 0, (size_t)tir_part_offset(plan, workers, TIR_PART_WORKSPACE));
    tir_machine *m = (tir_machine *)memory;
    m->plan = plan;
    m->host = host;
    m->team.size = workers;
    m->team.watched = tir_watch(host->cx);
    m->team.parallel_for = parallel_for;
    m->team.scratch = start + tir_part_offset(plan, workers, TIR_PART_SCRATCH);
    m->team.scratch_size = (size_t)tir_whole_lines(plan->scratch_size);
    m->slots = (void **)(void *)(start + tir_part_offset(plan, workers, TIR_PART_SLOTS));
    m->pointers = m->slots + plan->slot_count;
    m->slots[TIR_SLOT_CELLS] = cells;
    m->slots[TIR_SLOT_WORKSPACE] = start + tir_part_offset(plan, workers, TIR_PART_WORKSPACE);
    for (const tir_preset *preset = plan->presets; preset != plan->presets + plan->preset_count; preset++) {
        if (preset->size)
            memcpy(cells + preset->at, preset->data, (size_t)preset->size);
        else
            m->slots[preset->at] = (void *)preset->data;
    }
    return m;
}

void **tir_machine_ports(tir_machine *machine) { return machine->slots + TIR_SLOT_PORTS; }

/* A profile has one line more than the plan has steps, for the instructions between them. */
int tir_step_count(const tir_plan *plan) { return plan->step_count + 1; }

tir_step_info tir_step_describe(const tir_plan *plan, int step) {
    const tir_step_info rest = {"scalar code and control", {0, 0}};
    return step < plan->step_count ? plan->steps[step].info : rest;
}

static double tir_total_time(const double *times, int count) {
    double total = 0;
    for (int i = 0; i < count; i++) total += times[i];
    return total;
}

bool tir_machine_profile(tir_machine *machine, double (*now)(void *user), void *user, double *times, int64_t *calls) {
    const tir_stopwatch watch = {now, user, times, calls};
    int steps = machine->plan->step_count;
    double before = tir_total_time(times, steps), start = now(user);
    machine->stopwatch = &watch;
    bool done = tir_machine_run(machine);
    machine->stopwatch = NULL;
    double elapsed = now(user) - start;
    times[steps] += elapsed - (tir_total_time(times, steps) - before);
    calls[steps]++;
    return done;
}
