/* The walk over a block: what is known about its values beforehand, and which part of the planner takes each op. */
#include "plan/planner.h"

static void tir_count_block_uses(tir_planner *p, tir_values xs, const tir_op *user) {
    for (int i = 0; i < xs.n; i++) {
        tir_state *state = tir_state_of(p, xs.v[i]);
        if (!tir_is_local(p, xs.v[i])) continue;
        bool alone = state->uses++ == 0 && user;
        state->transposed = alone && user->code == TIR_OP_TRANSPOSE ? user->out.v[0] : NULL;
        state->mapped = alone && tir_is_map(user);
    }
}

/* And is made in this block: a value that is lent to a branch is local there, but has been computed already. */
static bool tir_has_one_use(const tir_planner *p, tir_value x) {
    return x->depth == p->block->depth && tir_is_local(p, x) && tir_state_of(p, x)->uses == 1;
}

/* How the reduction combines, or TIR_LOOP_END if a tile program cannot do it. */
static tir_loop_op tir_reduce_combiner(const tir_op *op) {
    tir_opcode code = tir_region_operator(op->regions.v[0]);
    const tir_type *from = op->in.v[0]->type, *to = op->out.v[0]->type;
    bool plain = op->in.n == 2 && from->dtype == to->dtype && tir_element_count(from) > tir_element_count(to) &&
                 tir_is_idempotent(code, op->in.v[1]);
    return plain ? tir_combiner_of(code, from->dtype) : TIR_LOOP_END;
}

static bool tir_can_defer(const tir_planner *p, tir_value x) {
    return tir_is_op(x, TIR_OP_MULTIPLY) && tir_is_wide_float(tir_dtype_of(x)) && tir_has_one_use(p, x);
}

/* Each turn of a recurrence waits for such a product. */
static bool tir_scales_carry(tir_value product) {
    const tir_value *in = product->op->in.v;
    return (!in[0]->op && in[0]->depth > 0) || (!in[1]->op && in[1]->depth > 0);
}

/* A product whose one use is a sum is fused with it. This is decided here alone, so it has one rounding everywhere. */
static void tir_defer_product(tir_planner *p, const tir_op *op) {
    if (TIR_X86 && !tir_isa_fuses(p->isa)) return; /* the interpreter's multiply-add needs FMA there */
    bool sums = op->code == TIR_OP_REDUCE && tir_reduce_combiner(op) == TIR_LOOP_ADD;
    int terms = op->code == TIR_OP_ADD || op->code == TIR_OP_SUBTRACT ? 2 : sums;
    tir_value chosen = NULL;
    for (int i = terms - 1; i >= 0; i--)
        if (tir_can_defer(p, op->in.v[i]) && (!chosen || tir_scales_carry(op->in.v[i]))) chosen = op->in.v[i];
    if (chosen) tir_state_of(p, chosen)->deferred = true;
}

/* An op that works in place, or only reshapes, wants its operand where its result should be. */
static void tir_pass_homes_back(tir_planner *p, const tir_op *op) {
    bool in_place = op->code == TIR_OP_RESHAPE || op->code == TIR_OP_UPDATE_SLICE || op->code == TIR_OP_PUT;
    int count = op->code == TIR_OP_WHILE ? op->in.n : in_place;
    for (int i = 0; i < count; i++)
        if (tir_has_one_use(p, op->in.v[i])) tir_state_of(p, op->in.v[i])->home = tir_state_of(p, op->out.v[i])->home;
}

static void tir_name_states(tir_planner *p, tir_values xs) {
    for (int i = 0; i < xs.n; i++) {
        tir_state_of(p, xs.v[i])->value = xs.v[i];
        tir_state_of(p, xs.v[i])->depth = xs.v[i]->depth;
    }
}

void tir_enter_block(tir_planner *p, const tir_block *block, tir_buffer **targets) {
    p->block = block;
    tir_name_states(p, block->arguments);
    for (const tir_op *op = block->first; op; op = op->next) {
        tir_name_states(p, op->out);
        tir_count_block_uses(p, op->in, op);
        tir_count_block_uses(p, tir_captures(p->arena, op), NULL);
    }
    tir_count_block_uses(p, block->results, NULL);
    for (int i = block->results.n - 1; targets && i >= 0; i--) {
        tir_value x = block->results.v[i];
        bool wants_cell = tir_element_count(x->type) == 1 && targets[i]->address.slot != TIR_SLOT_CELLS;
        if (tir_is_local(p, x) && !wants_cell) tir_state_of(p, x)->home = targets[i];
    }
    for (const tir_op *op = block->last; op; op = op->previous) {
        tir_defer_product(p, op);
        tir_pass_homes_back(p, op);
        if (op->code == TIR_OP_JOIN) tir_state_of(p, op->out.v[0])->deferred = true;
    }
}

static void tir_drop_copies(tir_planner *p, const tir_buffer *until) {
    while (p->copies != until) {
        tir_buffer *copy = p->copies;
        p->copies = copy->next;
        copy->pins--;
        tir_release_if_idle(p, copy);
    }
}

void tir_leave_block(tir_planner *p, const tir_block *outer, tir_buffer **targets) {
    const tir_buffer *copies = p->copies;
    if (targets) tir_assign(p, p->block->results, targets);
    tir_use_up(p, p->block->results);
    tir_drop_copies(p, copies);
    p->block = outer;
}

/* Returns whether it has counted off the uses of its operands. */
static bool tir_plan_op(tir_planner *p, const tir_op *op) {
    tir_recipe recipe;
    if (op->code == TIR_OP_WHILE || op->code == TIR_OP_CASE) {
        (op->code == TIR_OP_WHILE ? tir_plan_while : tir_plan_case)(p, op);
        return true;
    }
    bool has_recipe = tir_is_map(op) && tir_recipe_of(p, op, &recipe);
    if (has_recipe && tir_plan_scalar(p, op, &recipe)) return true;
    if (tir_is_map(op) && tir_plan_scalar_function(p, op)) return true;
    if (has_recipe) {
        tir_fuse_map(p, op, &recipe);
    } else if (op->code == TIR_OP_REDUCE && tir_reduce_combiner(op) != TIR_LOOP_END) {
        tir_fuse_reduce(p, op, tir_reduce_combiner(op));
    } else if (!tir_plan_move(p, op) && !tir_plan_kernel(p, op) && !tir_plan_running(p, op)) {
        tir_plan_evaluation(p, op);
    }
    return false;
}

void tir_plan_ops(tir_planner *p) {
    for (const tir_op *op = p->block->first; op && tir_poll(p->cx); op = op->next) {
        if (op->out.n == 1 && tir_state_of(p, op->out.v[0])->deferred) continue;
        const tir_buffer *copies = p->copies;
        p->op = op;
        if (!tir_plan_op(p, op)) tir_use_up(p, op->in);
        tir_use_up(p, tir_captures(p->arena, op));
        tir_drop_copies(p, copies);
        for (int i = 0; i < op->out.n; i++) {
            const tir_view *view = tir_state_of(p, op->out.v[i])->view;
            if (view) tir_release_if_idle(p, view->buffer);
        }
    }
}
