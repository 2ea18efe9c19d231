/* The threads of one run. Work is cut into items at places that do not depend on how many workers there are. */
#ifndef TIR_BASE_TEAM_H
#define TIR_BASE_TEAM_H

#include "base/context.h"

typedef struct tir_team {
    int size;                      /* workers, at least 1 */
    tir_parallel_for parallel_for; /* set when size > 1 */
    char *scratch;                 /* worker w's starts at scratch + w * scratch_size, aligned to TIR_ALIGNMENT */
    size_t scratch_size;
    bool failed;          /* the host's parallel-for failed */
    tir_context *watched; /* whose cancel hook long work asks, or NULL */
} tir_team;

/* Whether to abandon a kernel, leaving anything in its results. The hook is asked only about `work`, in cycles, that
 * is worth it. Each loop that can take much longer than a pass over its memory goes through this. */
static inline bool tir_gives_up(tir_context *watched, int64_t work) {
    return watched && work >= 1 << 16 && tir_is_interrupted(watched);
}

/* The context to watch, if it has a cancel hook. */
static inline tir_context *tir_watch(tir_context *cx) { return cx->cancel.requested ? cx : NULL; }

/* Does items [first, end) of some job. `scratch` is this worker's own. */
typedef void tir_work(const void *job, int64_t first, int64_t end, void *scratch);

/* Shares `items` among the workers in contiguous runs and returns when all are done. `cost` is the whole job's time
 * on one thread, very roughly, in cycles: a small job stays on the caller's thread. Workers adopt the caller's
 * floating-point mode. */
TIR_INTERNAL void tir_team_run(tir_team *team, tir_work *work, const void *job, int64_t items, int64_t cost);

/* The most workers that a job of this cost gets. */
TIR_INTERNAL int tir_team_workers(const tir_team *team, int64_t cost);

/* Where share `i` starts when `items` are cut into `shares` runs that differ by one item at most. */
static inline int64_t tir_share_start(int64_t items, int64_t shares, int64_t i) {
    return items / shares * i + tir_min64(i, items % shares);
}

/* A team of the calling thread alone, for a kernel that is called from inside an item. */
static inline tir_team tir_team_alone(void *scratch) {
    tir_team team = {1, {NULL, NULL}, (char *)scratch, 0, false, NULL};
    return team;
}

#endif
