/* Loops and branches, as jumps. Each carry or result has one buffer, which the regions write in place if they can. */
#include "plan/planner.h"

enum { TIR_SWAPPED_BYTES = 8192 }; /* a smaller carry is copied about as quickly */

static bool tir_is_at(tir_planner *p, tir_value x, tir_buffer *target) {
    tir_view view = tir_view_of(p, x), whole = tir_dense_view(target, &x->type->shape);
    return tir_same_view(&view, &whole, &x->type->shape);
}

/* A carry whose next value is in its twin, and is not also another's, changes places with the twin. Only a
 * loop's body, which has arguments, may do that. */
static bool tir_can_swap(tir_planner *p, tir_value x, const tir_buffer *carry) {
    return p->block->arguments.n && carry->twin && carry->twin->uses == 1 && tir_is_at(p, x, carry->twin);
}

/* All at once: a value that lies in a buffer about to be overwritten is saved first. */
void tir_assign(tir_planner *p, tir_values xs, tir_buffer **targets) {
    tir_view *sources = TIR_NEW(p->arena, tir_view, xs.n);
    for (int i = 0; i < xs.n && !tir_stopped(p); i++) {
        const tir_node *node = tir_state_of(p, xs.v[i])->node;
        if (node && tir_is_vacant(p, targets[i])) tir_flush_readers(p, targets[i], tir_group_of(node));
        tir_view_of(p, xs.v[i]);
    }
    for (int i = 0; i < xs.n && !tir_stopped(p); i++) targets[i]->assigned = !tir_is_at(p, xs.v[i], targets[i]);
    for (int i = 0; i < xs.n && !tir_stopped(p); i++) {
        const tir_type *type = xs.v[i]->type;
        tir_view view = sources[i] = tir_view_of(p, xs.v[i]);
        if (!view.buffer || !view.buffer->assigned) continue;
        sources[i] = tir_temporary(p, type->dtype, &type->shape);
        tir_copy(p, &sources[i], &view, type->dtype, &type->shape);
    }
    for (int i = 0; i < xs.n && !tir_stopped(p); i++) {
        const tir_type *type = xs.v[i]->type;
        tir_view target = tir_dense_view(targets[i], &type->shape);
        if (targets[i]->assigned && tir_can_swap(p, xs.v[i], targets[i]))
            tir_add_instruction(p, TIR_CODE_SWAP, target.address.slot, 0, targets[i]->twin->address.slot, 0);
        else if (targets[i]->assigned)
            tir_copy(p, &target, &sources[i], type->dtype, &type->shape);
        targets[i]->assigned = false;
    }
}

static void tir_bind_all(tir_planner *p, tir_values xs, tir_buffer **buffers) {
    for (int i = 0; i < xs.n; i++) {
        tir_view view = tir_dense_view(buffers[i], &xs.v[i]->type->shape);
        tir_bind(p, xs.v[i], &view);
    }
}

static void tir_set_owners(tir_buffer **buffers, int count, int owner) {
    for (int i = 0; i < count; i++) buffers[i]->owner = owner;
}

/* What a region reads must be in memory before it starts, and a scalar is best in a cell. */
static void tir_prepare_captures(tir_planner *p, const tir_op *op) {
    tir_values captures = tir_captures(p->arena, op);
    for (int i = 0; i < captures.n && !tir_stopped(p); i++) {
        const tir_type *type = captures.v[i]->type;
        if (!tir_is_local(p, captures.v[i])) continue;
        if (tir_element_count(type) == 1 && tir_fits_cell(tir_width(type->dtype)))
            tir_cell_of(p, captures.v[i]);
        else
            tir_view_of(p, captures.v[i]);
    }
}

/* The buffer counts as used while the others are found, so that nothing else takes it. */
static tir_buffer *tir_hold_for_region(tir_planner *p, tir_buffer *buffer) {
    if (!buffer) return NULL;
    buffer->pins++;
    buffer->uses++;
    tir_flush_readers(p, buffer, NULL);
    return buffer;
}

static void tir_leave_regions(tir_planner *p, const tir_op *op, tir_buffer **buffers) {
    tir_set_owners(buffers, op->out.n, p->block->depth);
    tir_bind_all(p, op->out, buffers);
    for (int i = 0; i < op->out.n; i++) buffers[i]->pins--;
}

static void tir_aim_jump(tir_planner *p, int jump) {
    if (!tir_stopped(p)) p->code[jump].d = p->code_count;
}

/* The jump that leaves a loop. A counter's comparison merges with it. */
static int tir_emit_exit(tir_planner *p, tir_value condition, int first) {
    int64_t cell = tir_cell_of(p, condition);
    tir_instruction *last = p->code_count == first + 1 && !tir_stopped(p) ? &p->code[first] : NULL;
    if (last && last->d == cell && (last->code == TIR_CODE_LT_I32 || last->code == TIR_CODE_LT_I64))
        last->code = last->code == TIR_CODE_LT_I32 ? TIR_CODE_UNLESS_BELOW32 : TIR_CODE_UNLESS_BELOW64;
    else
        tir_add_instruction(p, TIR_CODE_UNLESS, 0, cell, 0, 0);
    return p->code_count - 1;
}

/* Inside the loop a large carry is reached through a slot, as is its twin, whose place is not known yet. */
static tir_buffer *tir_carry_in_loop(tir_planner *p, tir_buffer *carry) {
    if (carry->bytes < TIR_SWAPPED_BYTES) return carry;
    tir_buffer *movable = tir_movable_buffer(p, carry->bytes), *twin = tir_movable_buffer(p, carry->bytes);
    if (!twin) return carry;
    movable->twin = twin;
    tir_add_instruction(p, TIR_CODE_POINT, movable->address.slot, 0, carry->address.slot, carry->address.offset);
    tir_add_instruction(p, TIR_CODE_POINT, twin->address.slot, 0, TIR_SLOT_WORKSPACE, 0);
    return movable;
}

/* After an odd number of swaps the value is copied back. `next` counts through the instructions that set the slots. */
static void tir_carry_after_loop(tir_planner *p, tir_buffer *carry, tir_buffer *movable, const tir_type *type,
                                 int *next) {
    if (movable == carry || tir_stopped(p)) return;
    *next += 2;
    if (movable->twin->twin_offset < 0) return;
    p->code[*next - 1].c = movable->twin->twin_offset;
    tir_view to = tir_dense_view(carry, &type->shape), from = tir_dense_view(movable, &type->shape);
    tir_copy(p, &to, &from, type->dtype, &type->shape);
    tir_release_twin(p, movable->twin);
}

static void tir_plan_turn(tir_planner *p, const tir_op *op, tir_buffer **carries) {
    const tir_block *outer = p->block, *condition = op->regions.v[0], *body = op->regions.v[1];
    int first = p->code_count;
    tir_enter_block(p, condition, NULL);
    tir_bind_all(p, condition->arguments, carries);
    tir_plan_ops(p);
    int exit = tir_emit_exit(p, condition->results.v[0], first);
    tir_leave_block(p, outer, NULL);

    tir_set_owners(carries, op->in.n, body->depth);
    tir_enter_block(p, body, carries);
    tir_bind_all(p, body->arguments, carries);
    tir_plan_ops(p);
    tir_leave_block(p, outer, carries);
    tir_add_instruction(p, TIR_CODE_REPEAT, first, 0, 0, 0);
    tir_aim_jump(p, exit);
    p->op = op;
}

void tir_plan_while(tir_planner *p, const tir_op *op) {
    int count = op->in.n;
    tir_buffer **carries = TIR_NEW(p->arena, tir_buffer *, 2 * (int64_t)count);
    tir_prepare_captures(p, op);
    for (int i = 0; i < count && !tir_stopped(p); i++)
        carries[i] = tir_hold_for_region(p, tir_claim(p, op->in.v[i], op->out.v[i]));
    if (tir_stopped(p)) return;
    tir_use_up(p, op->in);
    int next = p->code_count;
    for (int i = 0; i < count; i++) {
        carries[i]->uses--;
        carries[count + i] = tir_carry_in_loop(p, carries[i]);
    }
    tir_plan_turn(p, op, carries + count);
    for (int i = 0; i < count; i++) tir_carry_after_loop(p, carries[i], carries[count + i], op->in.v[i]->type, &next);
    tir_leave_regions(p, op, carries);
}

/* The value from outside a branch that its result is, or is an update of; or NULL. */
static tir_value tir_updated_capture(tir_value x, int depth) {
    while (x && x->depth >= depth && x->op) {
        const tir_op *op = x->op;
        if (op->code == TIR_OP_CASE) {
            tir_value found = NULL;
            for (int i = 0; !found && i < op->regions.n; i++)
                found = tir_updated_capture(op->regions.v[i]->results.v[x->index], x->depth + 1);
            x = found;
        } else {
            bool in_place = op->code == TIR_OP_UPDATE_SLICE || op->code == TIR_OP_PUT || op->code == TIR_OP_WHILE;
            x = in_place ? op->in.v[x->index] : NULL;
        }
    }
    return x && x->depth < depth ? x : NULL;
}

/* A value whose last use is to become result `i` is lent to the branches, which may then update it in place. */
static tir_value tir_find_loan(tir_planner *p, const tir_op *op, int i) {
    for (int k = 0; k < op->regions.n; k++) {
        tir_value x = tir_updated_capture(op->regions.v[k]->results.v[i], p->block->depth + 1);
        if (x && tir_is_local(p, x) && tir_state_of(p, x)->uses == 1 && tir_element_count(x->type) > 1) return x;
    }
    return NULL;
}

static tir_buffer *tir_case_buffer(tir_planner *p, const tir_op *op, int i, tir_value loan) {
    if (!loan) return tir_hold_for_region(p, tir_result_buffer(p, op->out.v[i]));
    tir_buffer *buffer = tir_hold_for_region(p, tir_claim(p, loan, op->out.v[i]));
    tir_state *state = tir_state_of(p, loan);
    const tir_values used = {1, &loan};
    tir_use_up(p, used);
    tir_unbind(p, loan);
    state->depth++;
    state->home = NULL;
    return buffer;
}

static void tir_plan_branch(tir_planner *p, const tir_block *branch, tir_value *loans, tir_buffer **results) {
    const tir_block *outer = p->block;
    tir_set_owners(results, branch->results.n, branch->depth);
    for (int i = 0; i < branch->results.n; i++) /* for each branch afresh, as one may lend it on to its own */
        if (loans[i]) tir_state_of(p, loans[i])->depth = branch->depth;
    tir_enter_block(p, branch, results);
    for (int i = 0; i < branch->results.n; i++) {
        const tir_values loan = {loans[i] != NULL, loans + i};
        tir_bind_all(p, loan, results + i);
    }
    tir_plan_ops(p);
    tir_leave_block(p, outer, results);
    for (int i = 0; i < branch->results.n; i++)
        if (loans[i]) tir_unbind(p, loans[i]);
}

void tir_plan_case(tir_planner *p, const tir_op *op) {
    tir_buffer **results = TIR_NEW(p->arena, tir_buffer *, op->out.n);
    tir_value *loans = TIR_NEW(p->arena, tir_value, op->out.n);
    int *exits = TIR_NEW(p->arena, int, op->regions.n);
    tir_prepare_captures(p, op);
    for (int i = 0; i < op->out.n && !tir_stopped(p); i++) {
        loans[i] = tir_find_loan(p, op, i);
        results[i] = tir_case_buffer(p, op, i, loans[i]);
    }
    if (tir_stopped(p)) return;
    for (int i = 0; i < op->out.n; i++) results[i]->uses--;
    tir_add_instruction(p, TIR_CODE_SWITCH, 0, tir_cell_of(p, op->in.v[0]), 0, op->regions.n - 1);
    int table = p->code_count;
    for (int i = 0; i < op->regions.n; i++) tir_add_instruction(p, TIR_CODE_JUMP, 0, 0, 0, 0);
    for (int i = 0; i < op->regions.n && !tir_stopped(p); i++) {
        tir_aim_jump(p, table + i);
        tir_plan_branch(p, op->regions.v[i], loans, results);
        exits[i] = p->code_count;
        tir_add_instruction(p, TIR_CODE_JUMP, 0, 0, 0, 0);
    }
    for (int i = 0; i < op->regions.n; i++) tir_aim_jump(p, exits[i]);
    tir_use_up(p, op->in);
    tir_leave_regions(p, op, results);
}
