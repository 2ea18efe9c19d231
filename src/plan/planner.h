/* The planner's state. It takes a lowered function's ops in order, once.
 *
 * A planned value is a view of memory, or else a node of an open group: elementwise ops and reductions over one domain,
 * gathered but not yet emitted. A group is flushed into one tile program when something outside needs one of its
 * values. A buffer returns to the workspace as soon as no value with uses left, and no open group, can read it. */
#ifndef TIR_PLAN_PLANNER_H
#define TIR_PLAN_PLANNER_H

#include "exec/tile.h"
#include "plan/lower.h"
#include "plan/plan.h"

typedef struct tir_group tir_group;
typedef struct tir_node tir_node;
typedef struct tir_state tir_state;

/* A slot that points into a buffer at an offset known only at run time. */
typedef struct tir_shift {
    struct tir_shift *next;
    const tir_block *block;
    tir_value index;
    int from, slot;
    int64_t stride, limit;
} tir_shift;

typedef struct tir_reader {
    struct tir_reader *next;
    tir_node *node;
} tir_reader;

typedef struct tir_buffer {
    tir_address address;
    int64_t bytes;
    const void *constant; /* its contents, if they are known */
    int owner;            /* the depth of the block that may write it, or -1 */
    int uses;             /* left to the values that view it */
    int pins;             /* by loops and cases, which carry values in it */
    int load_count;       /* in open groups */
    bool released;
    bool assigned;           /* the end of the block is about to overwrite it */
    struct tir_buffer *next; /* among the op's copies */
    tir_reader *readers;     /* those, among others that have been flushed */
    tir_state *viewers;      /* the values that view it, among others that did */
    tir_shift *shifts;
    struct tir_kept_image *images; /* of a constant */
    /* A large carry has a twin, for a next value that cannot overwrite it. The two then swap slots on each turn. */
    struct tir_buffer *twin;
    int64_t twin_offset; /* of a twin: where it starts in the workspace, or -1 until it is needed */
} tir_buffer;

/* Without a buffer, a view is an iota: each element's offset is its value. */
typedef struct tir_view {
    tir_buffer *buffer;
    tir_address address;
    tir_dims strides; /* in elements */
} tir_view;

typedef enum tir_node_kind {
    TIR_NODE_LOAD,
    TIR_NODE_LOOP,
    TIR_NODE_SECOND, /* the second result of in[0] */
    TIR_NODE_ROUND,
    TIR_NODE_REDUCE, /* in[0], or in[0] * in[1], starting from `identity` */
    TIR_NODE_SPREAD, /* a kept value, over the whole domain */
    TIR_NODE_STORE
} tir_node_kind;

/* The memory side of a load or a store, over the axes of the group's domain. */
typedef struct tir_reach {
    tir_access_kind kind; /* PLAIN, PADDED or INDEXED */
    tir_view view;
    tir_view *second;
    tir_dims *low, *high;
    int64_t origin; /* see tir_access */
} tir_reach;

struct tir_node {
    tir_node_kind kind;
    tir_loop_op op;  /* TIR_LOOP_COPY for a store that replaces */
    tir_lane lane;   /* of the operands */
    tir_dtype dtype; /* of the result, or of the memory */
    int phase;       /* from 1; odd for kept values */
    tir_node *in[3];
    tir_reach *reach;
    const void *identity;
    tir_group *group;
    tir_node *next;
    tir_node *store; /* that holds this node's value */
    /* While its program is made. */
    int reg, ready, uses_left, accumulator;
    bool uniform, stashed, aliased; /* aliased: a load of memory that the group also stores to */
    tir_node *target;               /* the store that it is computed straight into */
    int64_t buffer;
};

struct tir_group {
    tir_group *merged; /* into another */
    tir_dims domain;   /* without axes of size 1 */
    unsigned reduced;  /* a bit for each axis */
    int node_count, load_count, last_phase;
    bool flushed, ordered; /* ordered: it scatters, so it runs in row-major order on one thread */
    tir_node *first, *last;
    tir_state *members, *last_member;
    tir_loc loc;
    const char *what;
};

struct tir_state {
    tir_value value;
    int depth;   /* of the block that counts its uses: its own, or a branch that it is lent to */
    int uses;    /* left */
    int written; /* those of them that a store in its open group has served */
    tir_view *view;
    tir_node *node;
    bool spread;          /* it is its node, a kept one, broadcast over the domain */
    bool deferred;        /* a product that its user fuses, or a JOIN that no one has needed yet */
    tir_buffer *home;     /* where it would best be made */
    tir_value transposed; /* its only user, if that is a transpose */
    bool mapped;          /* its only user is elementwise */
    tir_node *load;       /* its latest */
    tir_state *next_member, *next_viewer;
};

/* A free stretch of the workspace. */
typedef struct tir_hole {
    int64_t start, end;
} tir_hole;

enum { TIR_HOLES = 128 };

typedef struct tir_planner {
    tir_context *cx;
    tir_arena *arena, *keep; /* for the planner, and for the plan */
    tir_isa isa;
    tir_plan plan;
    tir_instruction *code;
    tir_step *steps;
    tir_preset *presets;
    int code_count;
    tir_state *states;
    const tir_block *block;
    const tir_op *op;
    tir_buffer *copies; /* that last until their op ends */
    tir_map map;        /* for copying ops to the evaluator */
    tir_hole holes[TIR_HOLES];
    int hole_count;
    int64_t top; /* of the workspace in use */
} tir_planner;

static inline tir_state *tir_state_of(const tir_planner *p, tir_value x) { return &p->states[x->id]; }
static inline bool tir_is_local(const tir_planner *p, tir_value x) {
    return tir_state_of(p, x)->depth == p->block->depth;
}
static inline bool tir_stopped(const tir_planner *p) { return tir_failed(p->cx); }

/* ---- memory.c. After a failure these give NULL. ---- */

TIR_INTERNAL tir_buffer *tir_new_buffer(tir_planner *p, int64_t bytes);
TIR_INTERNAL tir_buffer *tir_new_scratch(tir_planner *p, int64_t bytes);    /* aligned to TIR_ALIGNMENT */
TIR_INTERNAL tir_buffer *tir_movable_buffer(tir_planner *p, int64_t bytes); /* behind a slot of its own */
TIR_INTERNAL tir_buffer *tir_port_buffer(tir_planner *p, int port, int64_t bytes, bool writable);
TIR_INTERNAL tir_buffer *tir_constant_buffer(tir_planner *p, const tir_attr *dense);
/* The twin of a carry, if it has one that is vacant. */
TIR_INTERNAL tir_buffer *tir_vacant_twin(tir_planner *p, const tir_buffer *carry);
TIR_INTERNAL void tir_release_twin(tir_planner *p, const tir_buffer *twin);
/* Releases a buffer if nothing holds it. */
TIR_INTERNAL void tir_release_if_idle(tir_planner *p, tir_buffer *buffer);

/* ---- values.c ---- */

TIR_INTERNAL tir_view tir_dense_view(tir_buffer *buffer, const tir_dims *shape);
TIR_INTERNAL bool tir_is_dense(const tir_view *view, const tir_dims *shape);
TIR_INTERNAL bool tir_same_view(const tir_view *a, const tir_view *b, const tir_dims *shape);
TIR_INTERNAL void tir_bind(tir_planner *p, tir_value x, const tir_view *view);
TIR_INTERNAL tir_view tir_bind_result(tir_planner *p, tir_value result, tir_buffer *buffer); /* densely */
TIR_INTERNAL void tir_unbind(tir_planner *p, tir_value x);
/* Counts off one use of each. */
TIR_INTERNAL void tir_use_up(tir_planner *p, tir_values xs);

/* x as a view, perhaps of no buffer; as one of memory; and as a dense one. A copy that is made lasts until the op ends.
 * After a failure, a view of no buffer. */
TIR_INTERNAL tir_view tir_view_of(tir_planner *p, tir_value x);
TIR_INTERNAL tir_view tir_memory_of(tir_planner *p, tir_value x);
TIR_INTERNAL tir_view tir_dense_memory_of(tir_planner *p, tir_value x);

TIR_INTERNAL tir_view tir_temporary(tir_planner *p, tir_dtype dtype, const tir_dims *shape);

/* Whether this block may overwrite a buffer, once open groups that read it are flushed. */
TIR_INTERNAL bool tir_is_vacant(const tir_planner *p, const tir_buffer *buffer);
/* A dense buffer to make x in: its home if that is vacant. */
TIR_INTERNAL tir_buffer *tir_result_buffer(tir_planner *p, tir_value x);
/* A dense buffer that holds x and may be overwritten to make `result`: x's own, if this is its last use. Open groups
 * may still read it. */
TIR_INTERNAL tir_buffer *tir_claim(tir_planner *p, tir_value x, tir_value result);

/* Emits the writing of x to `to`, and the copying of one view to another that it does not overlap. */
TIR_INTERNAL void tir_write(tir_planner *p, tir_value x, const tir_view *to);
TIR_INTERNAL void tir_copy(tir_planner *p, const tir_view *to, const tir_view *from, tir_dtype dtype,
                           const tir_dims *shape);

/* ---- bound.c ---- */

/* The function with its bound arguments, and what depends on them alone, as constants. It keeps its signature. */
TIR_INTERNAL const tir_function *tir_bind_constants(tir_arena *arena, const tir_function *function,
                                                    const tir_plan_options *options);

/* ---- code.c ---- */

/* The instruction stays valid until the next is added. NULL after a failure. */
TIR_INTERNAL tir_instruction *tir_add_instruction(tir_planner *p, tir_code code, int64_t d, int64_t a, int64_t b,
                                                  int64_t c);
/* `addresses` and `data` are in the plan's arena. */
TIR_INTERNAL void tir_add_step(tir_planner *p, tir_step_function *run, const void *data, const tir_address *addresses,
                               int count, int64_t scratch, tir_step_info info);

/* ---- recipe.c ---- */

/* How tile and scalar programs compute an elementwise op. */
typedef struct tir_recipe {
    tir_loop_op op;  /* TIR_LOOP_COPY if the operand serves as it is */
    tir_dtype dtype; /* of the operands */
    int count;
    tir_value in[3];
    bool rounds; /* the result must be narrowed to its type */
} tir_recipe;

/* False if only the evaluator can. */
TIR_INTERNAL bool tir_recipe_of(const tir_planner *p, const tir_op *op, tir_recipe *recipe);
/* The loop op that a reduction or a scatter by `code` combines with, or TIR_LOOP_END. */
TIR_INTERNAL tir_loop_op tir_combiner_of(tir_opcode code, tir_dtype dtype);

/* ---- scalar.c ---- */

/* The cell of a value of one element, loaded if need be. */
TIR_INTERNAL int64_t tir_cell_of(tir_planner *p, tir_value x);
static inline bool tir_fits_cell(int width) { return width == 1 || width == 4 || width == 8; }
TIR_INTERNAL bool tir_plan_scalar(tir_planner *p, const tir_op *op, const tir_recipe *recipe);
/* The same for a function of floats that has no recipe, or no instruction. */
TIR_INTERNAL bool tir_plan_scalar_function(tir_planner *p, const tir_op *op);
/* False if the elements are too many, or of a width that cells do not have. */
TIR_INTERNAL bool tir_copy_scalars(tir_planner *p, const tir_view *to, const tir_view *from, int width,
                                   const tir_dims *shape);

/* ---- fuse.c and flush.c ---- */

TIR_INTERNAL void tir_fuse_map(tir_planner *p, const tir_op *op, const tir_recipe *recipe);
TIR_INTERNAL void tir_fuse_reduce(tir_planner *p, const tir_op *op, tir_loop_op combiner);
/* `reach` is over the axes of x, here and below. */
TIR_INTERNAL void tir_fuse_load(tir_planner *p, tir_value x, const tir_reach *reach);
/* Lets an op that moves nothing stay in its operand's group. False if it must be a view. */
TIR_INTERNAL bool tir_fuse_move(tir_planner *p, const tir_op *op);
/* Adds a store of x to its group, or to a new one, which it returns unflushed. Others that read there are flushed. */
TIR_INTERNAL tir_group *tir_fuse_store(tir_planner *p, tir_value x, const tir_reach *reach, tir_loop_op combiner,
                                       bool serves_use);
TIR_INTERNAL void tir_fuse_copy(tir_planner *p, const tir_view *to, const tir_view *from, tir_dtype dtype,
                                const tir_dims *shape);

TIR_INTERNAL tir_reach tir_plain_reach(const tir_view *view);
TIR_INTERNAL tir_group *tir_group_of(const tir_node *node);
TIR_INTERNAL tir_node *tir_add_store(tir_planner *p, tir_group *group, tir_node *source, const tir_type *type,
                                     const tir_reach *reach);
/* Whether a group's loads from the buffer that a store writes each read an element just before it is written. */
TIR_INTERNAL bool tir_may_overwrite(const tir_group *group, const tir_node *store);
TIR_INTERNAL void tir_flush(tir_planner *p, tir_group *group);
/* Flushes the open groups that read a buffer, but for `spared`. */
TIR_INTERNAL void tir_flush_readers(tir_planner *p, tir_buffer *buffer, const tir_group *spared);

/* ---- nest.c and tiles.c ---- */

/* A group's nest, and for each of its axes the domain's axis whose strides it has, or -1. */
typedef struct tir_schedule {
    tir_nest nest;
    int axes[TIR_NEST_RANK];
    int lane_width; /* the widest */
} tir_schedule;

TIR_INTERNAL tir_schedule tir_schedule_group(const tir_group *group);
TIR_INTERNAL void tir_emit_tiles(tir_planner *p, tir_group *group);

static inline bool tir_is_kept(const tir_node *node) { return node->phase % 2 == 1; }

/* Tiles move a c64 as one integer. */
static inline tir_dtype tir_moved_dtype(tir_dtype dtype) { return dtype == TIR_C64 ? TIR_U64 : dtype; }

static inline int tir_lane_width(tir_lane lane) {
    return lane == TIR_LANE_F64 || lane == TIR_LANE_I64 || lane == TIR_LANE_U64 ? 8 : 4;
}

/* ---- The ops. Those that can return false leave the op to the evaluator. ---- */

TIR_INTERNAL bool tir_plan_move(tir_planner *p, const tir_op *op);
TIR_INTERNAL void tir_write_parts(tir_planner *p, const tir_op *join, const tir_view *to);
TIR_INTERNAL bool tir_plan_kernel(tir_planner *p, const tir_op *op);
TIR_INTERNAL bool tir_plan_running(tir_planner *p, const tir_op *op);
TIR_INTERNAL void tir_plan_evaluation(tir_planner *p, const tir_op *op);
/* A step that evaluates a whole function. */
TIR_INTERNAL void tir_plan_call(tir_planner *p, const tir_function *function, tir_values in, tir_values out);
TIR_INTERNAL void tir_plan_while(tir_planner *p, const tir_op *op);
TIR_INTERNAL void tir_plan_case(tir_planner *p, const tir_op *op);

/* A block is entered, its arguments are bound, its ops are planned, and it is left with its results in `targets`,
 * unless those are NULL. */
TIR_INTERNAL void tir_enter_block(tir_planner *p, const tir_block *block, tir_buffer **targets);
TIR_INTERNAL void tir_plan_ops(tir_planner *p);
TIR_INTERNAL void tir_leave_block(tir_planner *p, const tir_block *outer, tir_buffer **targets);
TIR_INTERNAL void tir_assign(tir_planner *p, tir_values xs, tir_buffer **targets);

#endif
