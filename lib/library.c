/* The public interface of librkre. */
#include <rkre/rkre.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"
#include "lib/arena.h"
#include "lib/recipe.h"
#include "lib/workspace.h"
#include "synth/cube.h"
#include "synth/gemm/traffic.h"

/* The rest of a domain's 4 GiB is for workspaces. */
#define MAX_DOMAIN_BYTES (UINT64_C(3) << 30)

enum {
    /* Rows go to the NPU in batches that keep a workspace within these. */
    BATCH_BYTES = 32 << 20,
    BATCH_ROWS = 1024,
    PLAN_ROWS = 512,
    BIAS_ALIGNMENT = 64,
};

struct rkre_npu {
    rkre_device *device;
    uint32_t cores;
    uint32_t plan_rows;   /* 0 for the vendor's plan */
    uint64_t owner;       /* the process that opened it */
    pthread_mutex_t lock; /* of all below; never held while packing or computing */
    rkre_arena arena;
    rkre_weights *weights;
    rkre_workspace *idle;
    uint64_t resident_bytes, uploaded_bytes, products, kinds;
};

struct rkre_weights {
    rkre_npu *npu;
    rkre_recipe recipe;
    uint64_t kind;                 /* 0 for a plain product; otherwise its own */
    uint64_t bytes[RKRE_OPERANDS]; /* of the recipe's request; the block has B, then the bias */
    rkre_arena_block block;
    rkre_weights *next, **link; /* `link` is what points here */
};

const char *rkre_version(void)
{
    return RKRE_VERSION;
}

static uint32_t forks;

static void count_fork(void)
{
    forks++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

/* The process id alone can come again in a descendant, and a raw clone runs no fork handler. */
static uint64_t this_process(void)
{
    return (uint64_t)forks << 32 | (uint32_t)getpid();
}

/* A child shares its parent's buffers and device file, but not what tells which are in use. */
static bool is_inherited(const rkre_npu *npu, rkre_error *err)
{
    if (npu->owner == this_process())
        return false;
    rkre_error_set(err, "the NPU was opened before a fork; a child must open one of its own");
    return true;
}

static int start(rkre_npu *npu, const rkre_npu_options *options, rkre_error *err)
{
    rkre_device_options device = {.path = options->device, .dict_folder = options->dict};
    for (size_t i = 0; i < RKRE_COUNT(options->reserved); i++)
        if (options->reserved[i])
            return rkre_fail(err, "the reserved options must be zero");
    if ((options->dict && rkre_soc_add_folder(options->dict, err) < 0) ||
        (options->soc && !(device.soc = rkre_soc_by_name(options->soc, err))) ||
        !(npu->device = rkre_device_open(&device, err)))
        return -1;
    const rkre_device_info *about = rkre_device_about(npu->device);
    if (options->cores > about->soc->cores)
        return rkre_fail(err, "%u cores were asked for, and the %s has %u", options->cores,
                         about->soc->title, about->soc->cores);
    uint64_t domain_bytes = options->domain_bytes ? options->domain_bytes : MAX_DOMAIN_BYTES;
    npu->cores = options->cores;
    npu->arena.device = npu->device;
    npu->arena.domain_bytes = RKRE_MIN(domain_bytes, MAX_DOMAIN_BYTES);
    if (options->plan == RKRE_LEAST_TRAFFIC)
        npu->plan_rows = RKRE_MIN(options->plan_rows ? options->plan_rows : PLAN_ROWS, BATCH_ROWS);
    else if (options->plan != RKRE_VENDOR_PLAN)
        return rkre_fail(err, "%u is not an rkre_plan_kind", options->plan);
    return 0;
}

rkre_npu *rkre_npu_open(const rkre_npu_options *options, rkre_error *err)
{
    static const rkre_npu_options defaults;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    rkre_npu *npu = calloc(1, sizeof *npu);
    if (!npu) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    pthread_once(&once, watch_forks);
    npu->owner = this_process();
    pthread_mutex_init(&npu->lock, NULL);
    if (start(npu, options ? options : &defaults, err) < 0) {
        rkre_npu_close(npu);
        return NULL;
    }
    return npu;
}

static void free_weights(rkre_weights *weights)
{
    rkre_recipe_free(&weights->recipe);
    free(weights);
}

void rkre_npu_close(rkre_npu *npu)
{
    if (!npu || is_inherited(npu, NULL))
        return;
    for (rkre_weights *weights = npu->weights, *next; weights; weights = next) {
        next = weights->next;
        free_weights(weights);
    }
    for (rkre_workspace *space = npu->idle, *next; space; space = next) {
        next = space->next;
        rkre_workspace_free(space);
        free(space);
    }
    rkre_arena_free(&npu->arena);
    rkre_device_free(npu->device);
    pthread_mutex_destroy(&npu->lock);
    free(npu);
}

void rkre_npu_get_info(rkre_npu *npu, rkre_npu_info *info)
{
    const rkre_device_info *about = rkre_device_about(npu->device);
    *info = (rkre_npu_info){.name = about->name, .oracle = rkre_oracle_name(about->oracle)};
    if (is_inherited(npu, NULL))
        return;
    pthread_mutex_lock(&npu->lock);
    info->resident_bytes = npu->resident_bytes;
    info->uploaded_bytes = npu->uploaded_bytes;
    info->products = npu->products;
    info->domains = rkre_arena_domains(&npu->arena);
    pthread_mutex_unlock(&npu->lock);
}

static uint64_t bias_offset(const rkre_weights *weights)
{
    return rkre_align(weights->bytes[RKRE_OPERAND_B], BIAS_ALIGNMENT);
}

static uint64_t packed_bytes(const rkre_weights *weights)
{
    return bias_offset(weights) + weights->bytes[RKRE_OPERAND_BIAS];
}

static int enlist(rkre_weights *weights, rkre_error *err)
{
    rkre_npu *npu = weights->npu;
    uint64_t size = packed_bytes(weights);
    const rkre_request *request = &weights->recipe.request;
    bool is_plain =
        request->op == &rkre_op_gemm && !rkre_fuses(&request->fused) && request->out != request->in;
    pthread_mutex_lock(&npu->lock);
    int result = rkre_arena_take(&npu->arena, size, &weights->block, err);
    if (result == 0) {
        if ((weights->next = npu->weights))
            weights->next->link = &weights->next;
        weights->link = &npu->weights;
        npu->weights = weights;
        weights->kind = is_plain ? 0 : ++npu->kinds;
        npu->resident_bytes += size;
        npu->uploaded_bytes += size;
    }
    pthread_mutex_unlock(&npu->lock);
    return result;
}

static rkre_weights *new_weights(rkre_npu *npu, bool has_arguments, const char *needs,
                                 rkre_error *err)
{
    if (!npu || !has_arguments) {
        rkre_error_set(err, "weights need an NPU, %s", needs);
        return NULL;
    }
    if (is_inherited(npu, err))
        return NULL;
    rkre_weights *weights = calloc(1, sizeof *weights);
    if (!weights) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    weights->npu = npu;
    weights->recipe.request.soc = rkre_device_about(npu->device)->soc;
    weights->recipe.request.cores = npu->cores;
    return weights;
}

/* The slices of K decide how B is packed, so they are chosen once. The tiles follow each M. */
static int choose_slices(const rkre_npu *npu, rkre_request *gemm, rkre_error *err)
{
    rkre_request usual = *gemm;
    rkre_gemm_traffic traffic;
    rkre_emitter *emitter = rkre_emitter_create(rkre_device_about(npu->device)->dict, err);
    usual.m = npu->plan_rows;
    int result = emitter ? rkre_gemm_least_traffic(emitter, &usual, false, &traffic, err) : -1;
    rkre_emitter_free(emitter);
    gemm->least_traffic = true;
    gemm->cut.slices = usual.cut.slices;
    return result;
}

static int plan_weights(rkre_weights *weights, const void *b, rkre_plan *plan, rkre_error *err)
{
    rkre_request *request = &weights->recipe.request;
    uint32_t rows = request->b_transposed ? request->n : request->k;
    if ((weights->npu->plan_rows && request->op == &rkre_op_gemm &&
         choose_slices(weights->npu, request, err) < 0) ||
        rkre_plan_make(plan, request, err) < 0 ||
        rkre_check_values(request->in, "b", b, rows, (uint64_t)request->k * request->n / rows,
                          err) < 0)
        return -1;
    memcpy(weights->bytes, plan->bytes, sizeof weights->bytes);
    if (rkre_plan_loads_tables(plan)) {
        weights->recipe.tables = plan->tables;
        request->fused.tables = &weights->recipe.tables;
    }
    return 0;
}

/* Consumes `weights`, whose recipe has been given its operator, with the result `described`. */
static rkre_weights *upload(rkre_weights *weights, int described, const void *b,
                            const rkre_stages *stages, rkre_error *err)
{
    rkre_plan plan = {0};
    const rkre_arena_block *block = &weights->block;
    if (described < 0 || rkre_recipe_stages(&weights->recipe, stages, err) < 0 ||
        plan_weights(weights, b, &plan, err) < 0 || enlist(weights, err) < 0) {
        rkre_plan_free(&plan);
        free_weights(weights);
        return NULL;
    }
    uint8_t *bytes = block->bo->bytes + block->offset;
    rkre_plan_lay_out(&plan, RKRE_OPERAND_B, b, bytes);
    if (plan.bytes[RKRE_OPERAND_BIAS])
        rkre_plan_lay_out(&plan, RKRE_OPERAND_BIAS, weights->recipe.bias,
                          bytes + bias_offset(weights));
    rkre_plan_free(&plan);
    if (rkre_bo_to_device(block->bo, block->offset, block->size, err) == 0)
        return weights;
    rkre_weights_destroy(weights);
    return NULL;
}

rkre_weights *rkre_weights_create_fused(rkre_npu *npu, rkre_type type, uint32_t k, uint32_t n,
                                        const void *b, rkre_order order, const rkre_stages *stages,
                                        rkre_error *err)
{
    rkre_weights *weights = new_weights(npu, b && (order == RKRE_K_BY_N || order == RKRE_N_BY_K),
                                        "a matrix and an rkre_order", err);
    if (!weights)
        return NULL;
    return upload(weights, rkre_recipe_gemm(&weights->recipe, type, k, n, order, err), b, stages,
                  err);
}

rkre_weights *rkre_weights_create(rkre_npu *npu, rkre_type type, uint32_t k, uint32_t n,
                                  const void *b, rkre_order order, rkre_error *err)
{
    return rkre_weights_create_fused(npu, type, k, n, b, order, NULL, err);
}

rkre_weights *rkre_weights_create_conv(rkre_npu *npu, rkre_type type, const rkre_conv_shape *shape,
                                       const void *b, const rkre_stages *stages, rkre_error *err)
{
    rkre_weights *weights = new_weights(npu, shape && b, "a shape and kernels", err);
    if (!weights)
        return NULL;
    return upload(weights, rkre_recipe_conv(&weights->recipe, type, shape, err), b, stages, err);
}

void rkre_weights_destroy(rkre_weights *weights)
{
    if (!weights || is_inherited(weights->npu, NULL))
        return;
    rkre_npu *npu = weights->npu;
    pthread_mutex_lock(&npu->lock);
    if ((*weights->link = weights->next))
        weights->next->link = weights->link;
    npu->resident_bytes -= packed_bytes(weights);
    rkre_arena_give(&npu->arena, &weights->block);
    pthread_mutex_unlock(&npu->lock);
    free_weights(weights);
}

static rkre_workspace *borrow_workspace(rkre_npu *npu, uint32_t domain)
{
    pthread_mutex_lock(&npu->lock);
    rkre_workspace **link = &npu->idle;
    while (*link && (*link)->domain != domain)
        link = &(*link)->next;
    rkre_workspace *space = *link;
    if (space)
        *link = space->next;
    pthread_mutex_unlock(&npu->lock);
    if (!space && (space = malloc(sizeof *space)))
        *space = (rkre_workspace){.device = npu->device, .domain = domain};
    return space;
}

static void return_workspace(rkre_npu *npu, rkre_workspace *space, bool succeeded)
{
    pthread_mutex_lock(&npu->lock);
    space->next = npu->idle;
    npu->idle = space;
    npu->products += succeeded;
    pthread_mutex_unlock(&npu->lock);
}

static rkre_work work_of(const rkre_weights *weights, const void *a, const void *residual, void *c)
{
    uint32_t address = weights->block.bo->address + weights->block.offset;
    rkre_work work = {weights->recipe.request, weights->kind, address,
                      address + (uint32_t)bias_offset(weights),
                      .operands.dense = {[RKRE_OPERAND_A] = (void *)a,
                                         [RKRE_OPERAND_C] = c,
                                         [RKRE_OPERAND_BIAS] = weights->recipe.bias,
                                         [RKRE_OPERAND_RESIDUAL] = (void *)residual}};
    work.request.fused.residual = residual != NULL;
    return work;
}

static int run_batches(const rkre_weights *weights, rkre_workspace *space, rkre_work *work,
                       rkre_error *err)
{
    rkre_request *gemm = &work->request;
    uint64_t per_row = weights->bytes[RKRE_OPERAND_A] + weights->bytes[RKRE_OPERAND_C];
    uint32_t batch = RKRE_MAX(rkre_ceil_div(BATCH_BYTES, per_row), weights->npu->plan_rows);
    void **dense = work->operands.dense;
    for (uint32_t m = gemm->m; m > 0; m -= gemm->m) {
        gemm->m = RKRE_MIN(m, RKRE_MIN(batch, BATCH_ROWS));
        if (rkre_workspace_run(space, work, err) < 0)
            return -1;
        for (int operand = 0; operand < RKRE_OPERANDS; operand++)
            if (dense[operand] && operand != RKRE_OPERAND_BIAS)
                dense[operand] = (uint8_t *)dense[operand] +
                                 rkre_operand_shape(gemm, operand).count *
                                     rkre_dense_bytes(rkre_operand_type(gemm, operand));
    }
    return 0;
}

static int run(const rkre_weights *weights, rkre_work *work, rkre_error *err)
{
    rkre_workspace *space = borrow_workspace(weights->npu, weights->block.bo->domain);
    if (!space)
        return rkre_fail_memory(err);
    int result = work->request.op == &rkre_op_gemm ? run_batches(weights, space, work, err)
                                                   : rkre_workspace_run(space, work, err);
    return_workspace(weights->npu, space, result == 0);
    return result;
}

static int check_use(const rkre_weights *weights, const rkre_op *op, rkre_error *err)
{
    if (is_inherited(weights->npu, err))
        return -1;
    if (weights->recipe.request.op != op)
        return rkre_fail(err, "these are the weights of a %s, not of a %s",
                         weights->recipe.request.op->noun, op->noun);
    return 0;
}

int rkre_matmul_add(const rkre_weights *weights, uint32_t m, const void *a, const void *residual,
                    void *c, rkre_error *err)
{
    if (!weights || (m > 0 && (!a || !c)))
        return rkre_fail(err, "a product needs weights, A and C");
    const rkre_request *gemm = &weights->recipe.request;
    if (check_use(weights, &rkre_op_gemm, err) < 0 ||
        rkre_check_values(gemm->in, "a", a, m, gemm->k, err) < 0)
        return -1;
    rkre_work work = work_of(weights, a, residual, c);
    work.request.m = m;
    return run(weights, &work, err);
}

int rkre_matmul(const rkre_weights *weights, uint32_t m, const void *a, void *c, rkre_error *err)
{
    return rkre_matmul_add(weights, m, a, NULL, c, err);
}

int rkre_convolved_size(const rkre_weights *weights, uint32_t height, uint32_t width,
                        uint32_t size[2], rkre_error *err)
{
    if (!weights || !size)
        return rkre_fail(err, "a convolution's size needs weights, and a place for it");
    rkre_request conv = weights->recipe.request;
    conv.y.size = height;
    conv.x.size = width;
    if (check_use(weights, &rkre_op_conv, err) < 0 || rkre_cube_check(&conv, err) < 0)
        return -1;
    size[0] = rkre_slide_outputs(&conv.y);
    size[1] = rkre_slide_outputs(&conv.x);
    return 0;
}

int rkre_convolve(const rkre_weights *weights, uint32_t height, uint32_t width, const void *a,
                  const void *residual, void *c, rkre_error *err)
{
    if (!weights || !a || !c)
        return rkre_fail(err, "a convolution needs weights, A and C");
    if (check_use(weights, &rkre_op_conv, err) < 0)
        return -1;
    rkre_work work = work_of(weights, a, residual, c);
    work.request.y.size = height;
    work.request.x.size = width;
    return run(weights, &work, err);
}

void rkre_to_fp16(uint16_t *to, const float *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = rkre_fp16_from_float(from[i]);
}

void rkre_to_bf16(uint16_t *to, const float *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = rkre_bf16_from_float(from[i]);
}
