/* Max and average pooling, on the PPU. An average that the PPU cannot take becomes a depthwise
 * convolution, as in the vendor's models. */
#include <math.h>

#include "synth/conv/conv.h"
#include "synth/dpu/gains.h"

/* dict/doc/pool.md says what each one means. */
#define INPUTS(X) X(tile_n) X(n0) X(tile_w) X(x0) X(tile_h) X(y0)
/* clang-format off */
#define CONSTANTS(X) \
    X(dtype) X(bits) X(is_max) X(height) X(width) X(kernel_h) X(kernel_w) X(stride_y) \
    X(stride_x) X(pad_top) X(pad_left) X(pad_bottom) X(pad_right) X(pad_value) X(reciprocal_h) \
    X(reciprocal_w)
/* clang-format on */

#define INDEX(name) POOL_##name,
enum {
    INPUTS(INDEX) INPUT_COUNT
};
enum {
    CONSTANTS(INDEX)
};

#define NAME(name) #name,
static const char *const VARIABLES[] = {INPUTS(NAME) CONSTANTS(NAME)};

static const rkre_signature SIGNATURE = {
    .name = "pool",
    .title = "pooling",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = INPUT_COUNT,
};

enum {
    MAX_KERNEL = 16,
    MAX_STRIDE = 16,
    MAX_PAD = 7,
    MAX_SIDE = 8192,
    /* The vendor's tasks have at most so many outputs in all the rows whose windows overlap. */
    LINE_OUTPUTS = 128,
    RECIPROCAL_ONE = 65536,
    MAX_AREA = 65536, /* of a convolution's window, whose fp16 weights are its reciprocal */
};

static bool is_max(const rkre_request *pool)
{
    return pool->op == &rkre_op_maxpool;
}

/* fp16 cannot hold the reciprocal of a window of one. */
static bool suits_ppu(const rkre_request *pool, const rkre_slide *slide)
{
    return slide->kernel <= MAX_KERNEL && RKRE_MAX(slide->before, slide->after) <= MAX_PAD &&
           (slide->kernel > 1 || is_max(pool) || pool->in != RKRE_FP16);
}

static bool needs_convolution(const rkre_request *pool)
{
    return !suits_ppu(pool, &pool->y) || !suits_ppu(pool, &pool->x);
}

static rkre_request as_convolution(const rkre_request *pool)
{
    rkre_request conv = *pool;
    rkre_fixed share = rkre_fixed_of(1 / ((double)pool->y.kernel * pool->x.kernel));
    conv.op = &rkre_op_conv;
    conv.groups = conv.k = pool->n;
    conv.scale = share.multiplier;
    conv.shift = share.shift;
    return conv;
}

static int check_request(const rkre_request *pool, rkre_error *err)
{
    const rkre_slide *y = &pool->y, *x = &pool->x;
    if (!rkre_soc_has(pool->soc, RKRE_TRAIT_POOL))
        return rkre_fail(err, "no plan for pooling is known for the %s", pool->soc->title);
    if (rkre_cube_check(pool, err) < 0)
        return -1;
    if (pool->out != pool->in || rkre_fuses(&pool->fused) || pool->offset ||
        (pool->in == RKRE_INT8 && (pool->scale != 1 || pool->shift)))
        return rkre_fail(err, "pooling keeps its type and scale, as no stage follows the PPU");
    if (y->dilation > 1 || x->dilation > 1)
        return rkre_fail(err, "the PPU has no dilation");
    if ((uint32_t)RKRE_MAX(y->before, y->after) >= y->kernel ||
        (uint32_t)RKRE_MAX(x->before, x->after) >= x->kernel)
        return rkre_fail(err, "the padding must be less than the window, or some have no input");
    if (is_max(pool) && pool->pad_value)
        return rkre_fail(err, "a maximum ignores its padding, so it takes no pad value");
    if (is_max(pool) && needs_convolution(pool))
        return rkre_fail(err,
                         "the PPU takes windows of up to %dx%d, and padding up to %d; pool twice",
                         MAX_KERNEL, MAX_KERNEL, MAX_PAD);
    if ((uint64_t)y->kernel * x->kernel > MAX_AREA)
        return rkre_fail(err, "an average takes at most %d values; pool twice", MAX_AREA);
    return 0;
}

static int64_t reciprocal_of(const rkre_request *pool, const rkre_slide *slide)
{
    double value = (double)RECIPROCAL_ONE / slide->kernel;
    if (is_max(pool))
        return 0;
    return pool->in == RKRE_FP16 ? rkre_fp16_from_float((float)value) : (int64_t)nearbyint(value);
}

static void set_constants(const rkre_request *pool, int64_t *set)
{
    set[POOL_dtype] = pool->in;
    set[POOL_bits] = rkre_dtype_bits(pool->in);
    set[POOL_is_max] = is_max(pool);
    set[POOL_height] = pool->y.size;
    set[POOL_width] = pool->x.size;
    set[POOL_kernel_h] = pool->y.kernel;
    set[POOL_kernel_w] = pool->x.kernel;
    set[POOL_stride_y] = pool->y.stride;
    set[POOL_stride_x] = pool->x.stride;
    set[POOL_pad_top] = pool->y.before;
    set[POOL_pad_left] = pool->x.before;
    set[POOL_pad_bottom] = pool->y.after;
    set[POOL_pad_right] = pool->x.after;
    set[POOL_pad_value] = pool->pad_value;
    set[POOL_reciprocal_h] = reciprocal_of(pool, &pool->y);
    set[POOL_reciprocal_w] = reciprocal_of(pool, &pool->x);
}

/* Equal tiles of at most `most` outputs. With a stride that its field cannot hold, of one. */
static uint32_t tile_size(const rkre_slide *slide, uint32_t outputs, uint32_t most)
{
    if (slide->stride > MAX_STRIDE)
        return 1;
    most = RKRE_MIN(most, (MAX_SIDE - slide->kernel) / slide->stride + 1);
    return (uint32_t)rkre_ceil_div(outputs, rkre_ceil_div(outputs, most));
}

static int plan_ppu(rkre_plan *plan, rkre_error *err)
{
    const rkre_request *pool = &plan->request;
    rkre_cube in = rkre_cube_operand(pool, RKRE_OPERAND_A);
    rkre_cube out = rkre_cube_operand(pool, RKRE_OPERAND_C);
    const uint32_t size[3] = {pool->n, rkre_slide_outputs(&pool->y), rkre_slide_outputs(&pool->x)};
    plan->reasons = RKRE_PLAN_OPERATOR;
    plan->bytes[RKRE_OPERAND_A] = rkre_cube_bytes(&in);
    plan->bytes[RKRE_OPERAND_C] = rkre_cube_bytes(&out);
    plan->result = (rkre_result_map){out.pixels, size[2], .group = out.lanes};
    if (rkre_plan_check_room(plan, "split the input", err) < 0)
        return -1;
    uint32_t width = LINE_OUTPUTS;
    for (uint32_t rows = pool->y.stride; rows < pool->y.kernel; rows *= 2)
        width /= 2;
    rkre_box shares[RKRE_MAX_CORES];
    plan->cores = rkre_box_share(size, out.lanes, true, plan->cores, shares);
    for (uint32_t core = 0; core < plan->cores; core++) {
        const uint32_t most[3] = {MAX_SIDE, tile_size(&pool->y, shares[core].size[1], MAX_SIDE),
                                  tile_size(&pool->x, shares[core].size[2], width)};
        if (rkre_box_cut(plan, core, &shares[core], most, err) < 0)
            return -1;
    }
    for (rkre_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile++) {
        tile->inputs[POOL_n0] = (int32_t)tile->origin[0];
        tile->inputs[POOL_y0] = (int32_t)tile->origin[1];
        tile->inputs[POOL_x0] = (int32_t)tile->origin[2];
        tile->inputs[POOL_tile_n] = (int32_t)tile->size[0];
        tile->inputs[POOL_tile_h] = (int32_t)tile->size[1];
        tile->inputs[POOL_tile_w] = (int32_t)tile->size[2];
    }
    set_constants(pool, plan->constants);
    return 0;
}

static int plan_pool(rkre_plan *plan, rkre_error *err)
{
    const rkre_request pool = plan->request;
    if (check_request(&pool, err) < 0)
        return -1;
    if (!needs_convolution(&pool))
        return plan_ppu(plan, err);
    plan->request = as_convolution(&pool);
    int result = rkre_conv_plan(plan, err);
    plan->request = pool;
    plan->reasons |= RKRE_PLAN_CONVOLVES;
    return result;
}

static void lay_out(const rkre_request *pool, rkre_operand_id operand, const void *dense,
                    void *device)
{
    rkre_request conv = as_convolution(pool);
    if (needs_convolution(pool))
        rkre_conv_lay_out(&conv, operand, dense, device);
    else
        rkre_cube_lay_out(pool, operand, dense, device);
}

static void read_back(const rkre_request *pool, const void *device, void *dense)
{
    rkre_request conv = as_convolution(pool);
    if (needs_convolution(pool))
        rkre_conv_read_back(&conv, device, dense);
    else
        rkre_cube_read_back(pool, device, dense);
}

static void buffer(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                   rkre_text *index)
{
    rkre_request conv = as_convolution(&plan->request);
    if (needs_convolution(&plan->request))
        rkre_conv_buffer_words(&conv, operand, array, index);
    else
        rkre_cube_operand_words(plan, operand, array, index);
}

/* An average counts its padding. */
static double pool_window(const rkre_request *pool, const void *a, uint32_t channel, uint32_t y,
                          uint32_t x)
{
    double sum = 0, most = -INFINITY;
    for (uint32_t ky = 0; ky < pool->y.kernel; ky++) {
        for (uint32_t kx = 0; kx < pool->x.kernel; kx++) {
            int64_t row = rkre_slide_tap(&pool->y, y, ky), column = rkre_slide_tap(&pool->x, x, kx);
            bool inside = row >= 0 && row < pool->y.size && column >= 0 && column < pool->x.size;
            int64_t index = ((int64_t)channel * pool->y.size + row) * pool->x.size + column;
            double value = inside ? rkre_dtype_load(pool->in, a, (uint64_t)index) : pool->pad_value;
            sum += value;
            most = inside ? fmax(most, value) : most;
        }
    }
    return is_max(pool) ? most : sum / pool->y.kernel / pool->x.kernel;
}

static int reference(const rkre_request *pool, const rkre_operands *operands, double *sums,
                     rkre_error *err)
{
    (void)err;
    uint32_t rows = rkre_slide_outputs(&pool->y), columns = rkre_slide_outputs(&pool->x);
    for (uint32_t channel = 0; channel < pool->n; channel++)
        for (uint32_t y = 0; y < rows; y++)
            for (uint32_t x = 0; x < columns; x++)
                *sums++ = pool_window(pool, operands->dense[RKRE_OPERAND_A], channel, y, x);
    return 0;
}

static const rkre_op_words WORDS = RKRE_CUBE_WORDS(buffer);

#define POOLING                                                                                    \
    .noun = "pooling", .signature = &SIGNATURE,                                                    \
    .operands = {{RKRE_AXIS_C, RKRE_AXIS_H, RKRE_AXIS_W},                                          \
                 {RKRE_NO_AXIS},                                                                   \
                 {RKRE_AXIS_C, RKRE_AXIS_OUT_H, RKRE_AXIS_OUT_W}},                                 \
    .keeps_type = true, .plan = plan_pool, .lay_out = lay_out, .read_back = read_back,             \
    .reference = reference, .words = &WORDS

const rkre_op rkre_op_maxpool = {.name = "maxpool", POOLING};
const rkre_op rkre_op_avgpool = {.name = "avgpool", .divides = true, POOLING};
