/* Ops on one element, as instructions on cells. */
#include "eval/eval.h"
#include "plan/planner.h"

static tir_code tir_sized_code(tir_code family, int width) { return (tir_code)(family + width / 4); }

static void tir_move_scalar(tir_planner *p, tir_address to, tir_address from, int width) {
    static const tir_code copies[] = {TIR_CODE_COPY_BOOL, TIR_CODE_COPY_U32, TIR_CODE_COPY_U64};
    if (from.slot == TIR_SLOT_CELLS && to.slot == TIR_SLOT_CELLS) {
        tir_add_instruction(p, copies[width / 4], to.offset, from.offset, 0, 0);
        return;
    }
    int64_t cell = from.slot == TIR_SLOT_CELLS ? from.offset : to.offset;
    if (from.slot != TIR_SLOT_CELLS && to.slot != TIR_SLOT_CELLS) {
        const tir_buffer *through = tir_new_buffer(p, width);
        cell = through ? through->address.offset : 0;
    }
    if (from.slot != TIR_SLOT_CELLS)
        tir_add_instruction(p, tir_sized_code(TIR_CODE_LOAD1, width), cell, 0, from.slot, from.offset);
    if (to.slot != TIR_SLOT_CELLS)
        tir_add_instruction(p, tir_sized_code(TIR_CODE_STORE1, width), 0, cell, to.slot, to.offset);
}

static tir_address tir_element_address(const tir_view *view, const int64_t *index, int width) {
    tir_address address = view->address;
    for (int axis = 0; axis < view->strides.n; axis++) address.offset += index[axis] * view->strides.v[axis] * width;
    return address;
}

bool tir_copy_scalars(tir_planner *p, const tir_view *to, const tir_view *from, int width, const tir_dims *shape) {
    bool in_cells = to->address.slot == TIR_SLOT_CELLS || from->address.slot == TIR_SLOT_CELLS;
    bool dense = tir_is_dense(to, shape) && tir_is_dense(from, shape);
    if (!tir_fits_cell(width) || tir_dims_product(*shape) * (in_cells ? 1 : 2) > (dense ? 4 : 16)) return false;
    int64_t index[TIR_MAX_RANK] = TIR_ZERO;
    do tir_move_scalar(p, tir_element_address(to, index, width), tir_element_address(from, index, width), width);
    while (tir_next_index(index, shape->v, shape->n));
    return true;
}

int64_t tir_cell_of(tir_planner *p, tir_value x) {
    tir_view view = tir_view_of(p, x);
    if (view.buffer && view.address.slot == TIR_SLOT_CELLS) return view.address.offset;
    tir_view cell = tir_dense_view(tir_new_buffer(p, tir_byte_size(x->type)), &x->type->shape);
    tir_copy(p, &cell, &view, tir_dtype_of(x), &x->type->shape);
    if (tir_is_local(p, x)) tir_bind(p, x, &cell);
    return cell.address.offset;
}

static tir_dtype tir_unsigned_twin(tir_dtype dtype) {
    return dtype == TIR_I32 ? TIR_U32 : dtype == TIR_I64 ? TIR_U64 : dtype;
}

static tir_code tir_instruction_for(const tir_planner *p, const tir_recipe *recipe) {
    tir_loop_op op = recipe->op;
    tir_dtype dtype = recipe->dtype;
    if (recipe->rounds || (dtype != TIR_BOOL && !tir_is_lane_type(dtype))) return TIR_CODE_END;
    if (op == TIR_LOOP_SELECT) return tir_sized_code(TIR_CODE_SELECT1, tir_width(dtype));
    if (op == TIR_LOOP_THREEFRY_EVEN || op == TIR_LOOP_THREEFRY_ODD) return TIR_CODE_THREEFRY;
    if (op == TIR_LOOP_COPY && dtype == TIR_BOOL) return TIR_CODE_TO_U32_BOOL;
    if (op == TIR_LOOP_TO_I32 || op == TIR_LOOP_TO_I64) op = (tir_loop_op)(op + 1);
    tir_code code = tir_find_instruction(op, dtype);
    if (code == TIR_CODE_END) code = tir_find_instruction(op, tir_unsigned_twin(dtype));
    if (code == TIR_CODE_END && dtype == TIR_F32 && tir_find_scalar_f32(p->isa, op)) return TIR_CODE_CALL_F32;
    if (code == TIR_CODE_END && dtype == TIR_F64 && tir_find_scalar_f64(p->isa, op)) return TIR_CODE_CALL_F64;
    return code;
}

/* An instruction reads before it writes, so a result may take the cell of an operand that dies here. */
static int64_t tir_result_cell(tir_planner *p, tir_value x) {
    tir_buffer *home = tir_state_of(p, x)->home;
    bool at_home = tir_is_vacant(p, home) && home->load_count == 0 && home->address.slot == TIR_SLOT_CELLS;
    tir_view cell = tir_dense_view(at_home ? home : tir_new_buffer(p, tir_byte_size(x->type)), &x->type->shape);
    tir_bind(p, x, &cell);
    return cell.address.offset;
}

static tir_instruction *tir_add_scalar(tir_planner *p, const tir_op *op, tir_code code, const tir_value *in,
                                       int count) {
    int64_t cells[3] = {0, 0, 0};
    for (int i = 0; i < count; i++) tir_view_of(p, in[i]); /* first, since a flush may take a cell */
    for (int i = 0; i < count; i++) cells[i] = tir_cell_of(p, in[i]);
    tir_use_up(p, op->in);
    int64_t result = tir_result_cell(p, op->out.v[0]);
    if (code == TIR_CODE_THREEFRY) cells[2] = tir_result_cell(p, op->out.v[1]);
    return tir_add_instruction(p, code, result, cells[0], cells[1], cells[2]);
}

bool tir_plan_scalar(tir_planner *p, const tir_op *op, const tir_recipe *recipe) {
    tir_code code = tir_element_count(op->out.v[0]->type) == 1 ? tir_instruction_for(p, recipe) : TIR_CODE_END;
    if (code == TIR_CODE_END) return false;
    tir_instruction *instruction = tir_add_scalar(p, op, code, recipe->in, recipe->count);
    if (!instruction) return true;
    if (code == TIR_CODE_THREEFRY) instruction->with.limit = recipe->op == TIR_LOOP_THREEFRY_ODD;
    if (code == TIR_CODE_CALL_F32) instruction->with.f32 = tir_find_scalar_f32(p->isa, recipe->op);
    if (code == TIR_CODE_CALL_F64) instruction->with.f64 = tir_find_scalar_f64(p->isa, recipe->op);
    return true;
}

bool tir_plan_scalar_function(tir_planner *p, const tir_op *op) {
    const tir_type *type = op->out.v[0]->type;
    if (tir_element_count(type) != 1 || !tir_is_wide_float(type->dtype) || tir_dtype_of(op->in.v[0]) != type->dtype)
        return false;
    tir_real_unary *unary = tir_real_unary_of(op->code);
    tir_real_binary *binary = tir_real_binary_of(op->code);
    if (!unary && !binary) return false;
    tir_code narrow = unary ? TIR_CODE_UNARY_F32 : TIR_CODE_BINARY_F32,
             wide = unary ? TIR_CODE_UNARY_F64 : TIR_CODE_CALL_F64;
    tir_instruction *instruction = tir_add_scalar(p, op, type->dtype == TIR_F32 ? narrow : wide, op->in.v, op->in.n);
    if (instruction && unary) instruction->with.unary = unary;
    if (instruction && binary) instruction->with.f64 = binary;
    return true;
}
