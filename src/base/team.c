#include "base/team.h"

#include <fenv.h>

/* Cycles of work that repay waking one more worker and moving the data to its cache. */
enum { TIR_WORTH_A_WORKER = 25000 };
/* Cycles of work between two questions to the cancel hook. */
enum { TIR_BETWEEN_QUESTIONS = 1 << 22 };

typedef struct tir_team_shares {
    const tir_team *team;
    tir_work *work;
    const void *job;
    int64_t items, stint; /* the latter are done between two questions */
    int count;
    fenv_t mode; /* the caller's rounding, and its treatment of subnormals */
} tir_team_shares;

static void tir_team_do_share(const tir_team_shares *shares, int i) {
    const tir_team *team = shares->team;
    char *scratch = team->scratch ? team->scratch + (size_t)i * team->scratch_size : NULL;
    int64_t first = tir_share_start(shares->items, shares->count, i);
    for (const int64_t end = tir_share_start(shares->items, shares->count, i + 1);; first += shares->stint) {
        shares->work(shares->job, first, first + tir_min64(shares->stint, end - first), scratch);
        if (end - first <= shares->stint || tir_is_interrupted(team->watched)) return;
    }
}

static void tir_team_do_share_in_mode(void *argument, int i) {
    const tir_team_shares *shares = (const tir_team_shares *)argument;
    fenv_t own;
    fegetenv(&own);
    fesetenv(&shares->mode);
    tir_team_do_share(shares, i);
    fesetenv(&own);
}

int tir_team_workers(const tir_team *team, int64_t cost) {
    return (int)tir_clamp64(cost / TIR_WORTH_A_WORKER, 1, team->size);
}

void tir_team_run(tir_team *team, tir_work *work, const void *job, int64_t items, int64_t cost) {
    const int count = team->size == 1 ? 1 : (int)tir_min64(tir_team_workers(team, cost), items);
    const int64_t stints = team->watched ? cost / TIR_BETWEEN_QUESTIONS : 0;
    if (items <= 0) return;
    if (count == 1 && stints == 0) {
        work(job, 0, items, team->scratch);
        return;
    }
    tir_team_shares shares;
    shares.team = team;
    shares.work = work;
    shares.job = job;
    shares.items = items;
    shares.count = count;
    shares.stint = stints ? tir_max64(items / stints, 1) : items;
    fegetenv(&shares.mode);
    if (count == 1)
        tir_team_do_share(&shares, 0);
    else if (!team->parallel_for.run(team->parallel_for.user, tir_team_do_share_in_mode, &shares, count))
        team->failed = true;
}
