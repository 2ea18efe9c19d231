/* Dots and convolutions, and the calls of the FFT and linear algebra kernels. */
#include "eval/eval.h"
#include "eval/step.h"
#include "eval/walk.h"

/* A running sum. Integers and booleans sum in 64 bits, and floats narrower than f32 in f32. */
typedef union tir_eval_sum {
    uint64_t integer;
    float f32[2];
    double f64[2];
} tir_eval_sum;

/* What dots and convolutions share. In their walks, TO is the left operand and FROM the right. */
typedef struct tir_eval_product {
    tir_dtype dtype;    /* of the sum */
    int64_t widened[2]; /* where in the temporary memory each operand is converted to that type, if it has another */
} tir_eval_product;

tir_dtype tir_eval_sum_dtype(const tir_op *op) {
    tir_dtype result = tir_dtype_of(op->out.v[0]);
    bool has_parts = false, inexact = false, wide = false;
    for (int k = 0; k < 3; k++) {
        tir_dtype dtype = k < 2 ? tir_dtype_of(op->in.v[k]) : result;
        has_parts |= tir_is(dtype, TIR_KIND_COMPLEX);
        inexact |= tir_is(dtype, TIR_KIND_INEXACT);
        wide |= tir_part_dtype(dtype) == TIR_F64;
    }
    if (!inexact) return TIR_I64;
    return has_parts ? (wide ? TIR_C128 : TIR_C64) : wide ? TIR_F64 : TIR_F32;
}

static void tir_eval_prepare_operands(tir_eval_step *step, tir_eval_product *product) {
    product->dtype = tir_eval_sum_dtype(step->op);
    for (int k = 0; k < 2; k++)
        if (tir_dtype_of(step->op->in.v[k]) != product->dtype)
            product->widened[k] = tir_eval_reserve(step, tir_eval_count(step->op->in.v[k]), tir_width(product->dtype));
}

static const char *tir_eval_widen(const tir_eval_call *c, int operand) {
    const tir_eval_product *product = (const tir_eval_product *)c->step->fields;
    tir_value x = c->op->in.v[operand];
    if (tir_dtype_of(x) == product->dtype || tir_eval_count(x) == 0) return (const char *)c->in[operand];
    char *widened = c->temporary + product->widened[operand];
    tir_convert_elements(product->dtype, widened, tir_dtype_of(x), c->in[operand], tir_eval_count(x));
    return widened;
}

/* Adds `count` products to the sum, in order and without fusing. */
static void tir_eval_add_products(tir_dtype dtype, tir_eval_sum *sum, const void *a, int64_t a_stride, const void *b,
                                  int64_t b_stride, int64_t count) {
    tir_eval_sum s = *sum;
    for (int64_t k = 0, i = 0, j = 0; k < count; k++, i += a_stride, j += b_stride)
        if (dtype == TIR_F32) {
            s.f32[0] += ((const float *)a)[i] * ((const float *)b)[j];
        } else if (dtype == TIR_F64) {
            s.f64[0] += ((const double *)a)[i] * ((const double *)b)[j];
        } else if (dtype == TIR_C64) {
            const float *x = (const float *)a + 2 * i, *y = (const float *)b + 2 * j;
            s.f32[0] += x[0] * y[0] - x[1] * y[1];
            s.f32[1] += x[0] * y[1] + x[1] * y[0];
        } else if (dtype == TIR_C128) {
            const double *x = (const double *)a + 2 * i, *y = (const double *)b + 2 * j;
            s.f64[0] += x[0] * y[0] - x[1] * y[1];
            s.f64[1] += x[0] * y[1] + x[1] * y[0];
        } else {
            s.integer += ((const uint64_t *)a)[i] * ((const uint64_t *)b)[j];
        }
    *sum = s;
}

/* Rounds the sum into element `i` of the result, and starts the next. */
static void tir_eval_store_sum(const tir_eval_call *c, int64_t i, tir_eval_sum *sum) {
    tir_dtype dtype = tir_dtype_of(c->op->out.v[0]);
    tir_convert_elements(dtype, (char *)c->out[0] + i * tir_width(dtype),
                         ((const tir_eval_product *)c->step->fields)->dtype, sum, 1);
    memset(sum, 0, sizeof *sum);
}

/* ---- Dot ---- */

typedef struct tir_eval_dotting {
    tir_eval_product product;
    tir_walk result, contracted;
} tir_eval_dotting;

static bool tir_eval_dot(const tir_eval_call *c) {
    const tir_eval_dotting *f = (const tir_eval_dotting *)c->step->fields;
    const char *a = tir_eval_widen(c, 0), *b = tir_eval_widen(c, 1);
    const int64_t *strides = f->contracted.inner.stride, run = tir_walk_run(&f->contracted);
    int width = tir_width(f->product.dtype);
    tir_walker outer = TIR_ZERO, inner = TIR_ZERO;
    tir_eval_sum sum;
    memset(&sum, 0, sizeof sum);
    for (int64_t i = 0; i < c->step->count; i++, tir_walk_next(&f->result, &outer)) {
        for (bool more = run > 0; more; more = tir_walk_next_run(&f->contracted, &inner)) {
            tir_eval_add_products(f->product.dtype, &sum, a + (outer.offset[0] + inner.offset[0]) * width, strides[0],
                                  b + (outer.offset[1] + inner.offset[1]) * width, strides[1], run);
            if (!tir_eval_tick(c->run, run)) return false;
        }
        tir_eval_store_sum(c, i, &sum);
    }
    return true;
}

static void tir_eval_prepare_dot(tir_arena *arena, tir_eval_step *step) {
    tir_eval_dotting *f = TIR_EVAL_FIELDS(arena, step, tir_eval_dot, tir_eval_dotting);
    if (!f) return;
    tir_dot_dims dims = tir_dot_dims_of(step->op);
    int64_t strides[2][TIR_MAX_RANK];
    const tir_value *in = step->op->in.v;
    for (int side = 0; side < 2; side++) tir_strides_of_value(in[side], strides[side]);
    for (int part = 0; part < 2; part++) {
        const tir_dims *pairs = part ? dims.contracting : dims.batching;
        for (int k = 0; k < pairs[0].n; k++)
            tir_walk_add(part ? &f->contracted : &f->result, in[0]->type->shape.v[pairs[0].v[k]],
                         strides[0][pairs[0].v[k]], strides[1][pairs[1].v[k]], 0);
    }
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < tir_rank_of(in[side]); axis++)
            if (tir_position_in(&dims.batching[side], axis) < 0 && tir_position_in(&dims.contracting[side], axis) < 0)
                tir_walk_add(&f->result, in[side]->type->shape.v[axis], side ? 0 : strides[0][axis],
                             side ? strides[1][axis] : 0, 0);
    tir_eval_prepare_operands(step, &f->product);
}

/* ---- Convolution ---- */

typedef struct tir_eval_convolving {
    tir_eval_product product;
    tir_conv_dims dims;
    tir_window window;
    int64_t input_strides[TIR_MAX_RANK], kernel_strides[TIR_MAX_RANK];
} tir_eval_convolving;

/* Sums the window of the result's element at `index`: tap by tap, and within a tap over the features. */
static bool tir_eval_sum_window(const tir_eval_call *c, const char *input, const char *kernel, const int64_t *index,
                                tir_eval_sum *sum) {
    static const double padding[2] = {0, 0};
    const tir_eval_convolving *f = (const tir_eval_convolving *)c->step->fields;
    const tir_conv_dims *d = &f->dims;
    const int64_t *input_shape = c->op->in.v[0]->type->shape.v, *kernel_shape = c->op->in.v[1]->type->shape.v;
    int64_t feature = index[d->output_feature], outputs = kernel_shape[d->kernel_output];
    int64_t features = kernel_shape[d->kernel_input], feature_stride = f->input_strides[d->input_feature];
    int64_t batch = feature / (outputs / d->batch_groups) * (input_shape[d->input_batch] / d->batch_groups) +
                    index[d->output_batch];
    int64_t first =
        batch * f->input_strides[d->input_batch] + feature / (outputs / d->feature_groups) * features * feature_stride;
    int64_t w[TIR_MAX_RANK] = TIR_ZERO, width = tir_width(f->product.dtype);
    do {
        int64_t from = first, tap = feature * f->kernel_strides[d->kernel_output];
        for (int s = 0; s < d->input_spatial.n; s++) {
            int64_t axis = d->input_spatial.v[s];
            int64_t source = tir_window_source(&f->window, s, index[d->output_spatial.v[s]], w[s], input_shape[axis]);
            from = source < 0 || from < 0 ? -1 : from + source * f->input_strides[axis];
            tap += (f->window.reversed.v[s] ? f->window.sizes.v[s] - 1 - w[s] : w[s]) *
                   f->kernel_strides[d->kernel_spatial.v[s]];
        }
        tir_eval_add_products(f->product.dtype, sum, from < 0 ? (const char *)padding : input + from * width,
                              from < 0 ? 0 : feature_stride, kernel + tap * width, f->kernel_strides[d->kernel_input],
                              features);
        if (!tir_eval_tick(c->run, features)) return false;
    } while (tir_next_index(w, f->window.sizes.v, d->input_spatial.n));
    return true;
}

static bool tir_eval_convolution(const tir_eval_call *c) {
    const char *input = tir_eval_widen(c, 0), *kernel = tir_eval_widen(c, 1);
    const tir_dims *shape = &c->op->out.v[0]->type->shape;
    bool has_taps = tir_eval_count(c->op->in.v[1]) > 0;
    int64_t index[TIR_MAX_RANK] = TIR_ZERO;
    tir_eval_sum sum;
    memset(&sum, 0, sizeof sum);
    for (int64_t i = 0; i < c->step->count; i++, tir_next_index(index, shape->v, shape->n)) {
        if (has_taps && !tir_eval_sum_window(c, input, kernel, index, &sum)) return false;
        tir_eval_store_sum(c, i, &sum);
    }
    return true;
}

static void tir_eval_prepare_convolution(tir_arena *arena, tir_eval_step *step) {
    tir_eval_convolving *f = TIR_EVAL_FIELDS(arena, step, tir_eval_convolution, tir_eval_convolving);
    if (!f) return;
    f->dims = tir_conv_dims_of(step->op);
    f->window = tir_window_of(step->op);
    tir_strides_of_value(step->op->in.v[0], f->input_strides);
    tir_strides_of_value(step->op->in.v[1], f->kernel_strides);
    tir_eval_prepare_operands(step, &f->product);
}

/* ---- Kernels ---- */

typedef struct tir_eval_fourier {
    tir_fft fft;
    const void *table; /* NULL if the operand is empty */
} tir_eval_fourier;

static bool tir_eval_fft(const tir_eval_call *c) {
    const tir_eval_fourier *f = (const tir_eval_fourier *)c->step->fields;
    tir_team team = tir_team_alone(c->temporary);
    if (f->table)
        tir_fft_run(&f->fft, f->table, c->in[0], c->out[0], &team);
    else
        memset(c->out[0], 0, (size_t)tir_eval_bytes(c->op->out.v[0]));
    return true;
}

static void tir_eval_prepare_fft(tir_arena *arena, tir_eval_step *step) {
    tir_eval_fourier *f = TIR_EVAL_FIELDS(arena, step, tir_eval_fft, tir_eval_fourier);
    if (!f || tir_eval_count(step->op->in.v[0]) == 0) return;
    f->fft = tir_fft_of(step->op);
    tir_blob *table = tir_blob_new(arena, tir_fft_table_size(&f->fft));
    if (!table) return;
    tir_fft_make_table(&f->fft, tir_blob_data(table));
    f->table = tir_blob_data(table);
    tir_eval_reserve(step, 1, tir_fft_scratch(&f->fft));
}

static bool tir_eval_linalg(const tir_eval_call *c) {
    tir_team team = tir_team_alone(c->temporary);
    team.watched = tir_watch(c->run->host->cx);
    tir_linalg_run((const tir_linalg *)c->step->fields, c->in, c->out, &team);
    return tir_poll(c->run->host->cx);
}

static void tir_eval_prepare_linalg(tir_arena *arena, tir_eval_step *step) {
    tir_linalg *call = TIR_EVAL_FIELDS(arena, step, tir_eval_linalg, tir_linalg);
    if (!call) return;
    *call = tir_linalg_of(step->op);
    tir_eval_reserve(step, 1, tir_linalg_scratch(call));
}

void tir_eval_prepare_product(tir_arena *arena, tir_eval_step *step) {
    if (step->op->code == TIR_OP_DOT) tir_eval_prepare_dot(arena, step);
    if (step->op->code == TIR_OP_CONVOLUTION) tir_eval_prepare_convolution(arena, step);
    if (step->op->code == TIR_OP_FFT) tir_eval_prepare_fft(arena, step);
    if (tir_is_linalg(step->op)) tir_eval_prepare_linalg(arena, step);
}
