/* Buffers: where each lies, and when its bytes can serve another. */
#include "plan/planner.h"

/* A buffer up to this size gets cells of its own for good, so that scalar instructions can name its elements. */
enum { TIR_CELL_BYTES = 128, TIR_SCALAR_BYTES = 8 };

static tir_buffer *tir_buffer_at(tir_planner *p, int slot, int64_t offset, int64_t bytes, int owner) {
    tir_buffer *buffer = tir_stopped(p) ? NULL : TIR_NEW(p->arena, tir_buffer, 1);
    if (!buffer) return NULL;
    buffer->address.slot = slot;
    buffer->address.offset = offset;
    buffer->bytes = bytes;
    buffer->owner = owner;
    return buffer;
}

static int64_t tir_take_cells(tir_planner *p, int64_t bytes) {
    bool scalar = bytes <= TIR_SCALAR_BYTES;
    int64_t offset = scalar ? p->plan.cell_size : tir_round_up(p->plan.cell_size, TIR_ALIGNMENT);
    p->plan.cell_size = offset + (scalar ? TIR_SCALAR_BYTES : TIR_CELL_BYTES);
    if (p->plan.cell_size > INT32_MAX)
        tir_fail(p->cx, TIR_ERROR_LIMIT, tir_nowhere(), "the program's scalars are past the limit of 2 GiB");
    return offset;
}

static int64_t tir_footprint(int64_t bytes) {
    return tir_size_add(bytes, TIR_SLACK + TIR_ALIGNMENT - 1) / TIR_ALIGNMENT * TIR_ALIGNMENT;
}

static void tir_remove_hole(tir_planner *p, int i) { p->holes[i] = p->holes[--p->hole_count]; }

/* The smallest hole that fits, or else the top. */
static int64_t tir_take_workspace(tir_planner *p, int64_t size) {
    tir_hole *best = NULL;
    for (tir_hole *hole = p->holes; hole != p->holes + p->hole_count; hole++)
        if (hole->end - hole->start >= size && (!best || hole->end - hole->start < best->end - best->start))
            best = hole;
    int64_t start = best ? best->start : p->top;
    if (!best)
        p->top = tir_size_add(p->top, size);
    else if ((best->start += size) == best->end)
        tir_remove_hole(p, (int)(best - p->holes));
    p->plan.workspace_size = tir_max64(p->plan.workspace_size, p->top);
    if (p->top > TIR_MAX_MEMORY)
        tir_fail(p->cx, TIR_ERROR_LIMIT, p->op ? p->op->loc : tir_nowhere(),
                 "the workspace needs more than the limit of %lld bytes of memory (TIR_MAX_MEMORY)",
                 (long long)TIR_MAX_MEMORY);
    return start;
}

/* When the list of holes is full, the smallest is forgotten. */
static void tir_give_back(tir_planner *p, tir_hole freed) {
    int smallest = 0;
    for (int i = p->hole_count - 1; i >= 0; i--) {
        if (p->holes[i].end != freed.start && p->holes[i].start != freed.end) continue;
        freed.start = tir_min64(freed.start, p->holes[i].start);
        freed.end = tir_max64(freed.end, p->holes[i].end);
        tir_remove_hole(p, i);
    }
    if (freed.end == p->top) {
        p->top = freed.start;
        return;
    }
    for (int i = 1; p->hole_count == TIR_HOLES && i < TIR_HOLES; i++)
        if (p->holes[i].end - p->holes[i].start < p->holes[smallest].end - p->holes[smallest].start) smallest = i;
    p->holes[p->hole_count < TIR_HOLES ? p->hole_count++ : smallest] = freed;
}

tir_buffer *tir_new_scratch(tir_planner *p, int64_t bytes) {
    int64_t offset = tir_take_workspace(p, tir_footprint(bytes));
    return tir_buffer_at(p, TIR_SLOT_WORKSPACE, offset, bytes, p->block->depth);
}

tir_buffer *tir_new_buffer(tir_planner *p, int64_t bytes) {
    if (bytes > TIR_CELL_BYTES) return tir_new_scratch(p, bytes);
    return tir_buffer_at(p, TIR_SLOT_CELLS, tir_take_cells(p, bytes), bytes, p->block->depth);
}

tir_buffer *tir_movable_buffer(tir_planner *p, int64_t bytes) {
    tir_buffer *buffer = tir_buffer_at(p, p->plan.slot_count++, 0, bytes, p->block->depth);
    if (!buffer) return NULL;
    buffer->pins = 1;
    buffer->twin_offset = -1;
    return buffer;
}

/* A twin holds the carry during every other turn, so it needs bytes that no earlier step of the loop has used. */
tir_buffer *tir_vacant_twin(tir_planner *p, const tir_buffer *carry) {
    tir_buffer *twin = carry && carry->owner == p->block->depth ? carry->twin : NULL;
    if (!twin || twin->uses || twin->load_count) return NULL;
    twin->owner = carry->owner;
    if (twin->twin_offset >= 0) return twin;
    const tir_hole skipped = {p->top, p->plan.workspace_size};
    int holes = p->hole_count;
    p->top = skipped.end;
    p->hole_count = 0;
    twin->twin_offset = tir_take_workspace(p, tir_footprint(twin->bytes));
    p->hole_count = holes;
    if (skipped.start < skipped.end) tir_give_back(p, skipped);
    return twin;
}

void tir_release_twin(tir_planner *p, const tir_buffer *twin) {
    const tir_hole freed = {twin->twin_offset, twin->twin_offset + tir_footprint(twin->bytes)};
    tir_give_back(p, freed);
}

tir_buffer *tir_port_buffer(tir_planner *p, int port, int64_t bytes, bool writable) {
    return tir_buffer_at(p, TIR_SLOT_PORTS + port, 0, bytes, writable ? 0 : -1);
}

tir_buffer *tir_constant_buffer(tir_planner *p, const tir_attr *dense) {
    int64_t bytes = dense->splat ? tir_width(dense->type->dtype) : tir_byte_size(dense->type);
    bool in_cells = bytes <= TIR_CELL_BYTES, shared = dense->blob || dense->borrowed;
    if (dense->blob) tir_blob_hold(p->keep, dense->blob);
    tir_preset preset = {in_cells ? (int)tir_take_cells(p, bytes) : p->plan.slot_count++, in_cells ? (int)bytes : 0,
                         shared ? dense->data : tir_arena_copy(p->keep, dense->data, (size_t)bytes)};
    if (bytes) TIR_APPEND(p->arena, tir_preset, p->presets, p->plan.preset_count, preset);
    tir_buffer *buffer = tir_buffer_at(p, in_cells ? TIR_SLOT_CELLS : preset.at, in_cells ? preset.at : 0, bytes, -1);
    if (buffer) buffer->constant = preset.data;
    return buffer;
}

void tir_release_if_idle(tir_planner *p, tir_buffer *buffer) {
    if (!buffer || buffer->uses || buffer->pins || buffer->load_count || buffer->released) return;
    if (buffer->address.slot != TIR_SLOT_WORKSPACE) return;
    const tir_hole freed = {buffer->address.offset, buffer->address.offset + tir_footprint(buffer->bytes)};
    buffer->released = true;
    tir_give_back(p, freed);
}
