/* The public interface of librkre. */
#include <rkre/rkre.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"
#include "lib/arena.h"
#include "lib/workspace.h"

/* The rest of a domain's 4 GiB is for workspaces. */
#define MAX_DOMAIN_BYTES (UINT64_C(3) << 30)

enum {
    /* Rows go to the NPU in batches that keep a workspace within these. */
    BATCH_BYTES = 32 << 20,
    BATCH_ROWS = 1024,
    /* Past this the vendor's plan spends a task on every row, and slices do better. */
    WHOLE_K = 8192,
};

struct rkre_npu {
    rkre_device *device;
    rkre_formulas *formulas;
    uint32_t cores;
    uint64_t owner;       /* the process that opened it */
    pthread_mutex_t lock; /* of all below; never held while packing or computing */
    rkre_arena arena;
    rkre_weights *weights;
    rkre_workspace *idle;
    uint64_t resident_bytes, uploaded_bytes, products;
};

struct rkre_weights {
    rkre_npu *npu;
    rkre_request request;          /* for one row of A */
    uint64_t bytes[RKRE_OPERANDS]; /* of that request */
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
    return rkre_formulas_load(about->dict, rkre_op_gemm.signature->name, &npu->formulas, err) > 0
               ? 0
               : -1;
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

void rkre_npu_close(rkre_npu *npu)
{
    if (!npu || is_inherited(npu, NULL))
        return;
    for (rkre_weights *weights = npu->weights, *next; weights; weights = next) {
        next = weights->next;
        free(weights);
    }
    for (rkre_workspace *space = npu->idle, *next; space; space = next) {
        next = space->next;
        rkre_workspace_free(space);
        free(space);
    }
    rkre_arena_free(&npu->arena);
    rkre_formulas_free(npu->formulas);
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

static int lay_out(rkre_weights *weights, rkre_type type, uint32_t k, uint32_t n, rkre_error *err)
{
    static const rkre_dtype dtypes[] = {
        [RKRE_TYPE_FP16] = RKRE_FP16, [RKRE_TYPE_INT8] = RKRE_INT8, [RKRE_TYPE_INT4] = RKRE_INT4,
        [RKRE_TYPE_BF16] = RKRE_BF16, [RKRE_TYPE_TF32] = RKRE_TF32, [RKRE_TYPE_INT16] = RKRE_INT16,
    };
    if ((size_t)type >= RKRE_COUNT(dtypes))
        return rkre_fail(err, "%d is not an rkre_type", (int)type);
    weights->request = (rkre_request){
        .op = &rkre_op_gemm,
        .soc = rkre_device_about(weights->npu->device)->soc,
        .m = 1,
        .k = k,
        .n = n,
        .in = dtypes[type],
        .out = rkre_sum_type(dtypes[type]),
        .b_native = true,
        .cores = weights->npu->cores,
        .whole_k = WHOLE_K,
    };
    rkre_plan plan = {0};
    int result = rkre_plan_make(&plan, &weights->request, err);
    memcpy(weights->bytes, plan.bytes, sizeof weights->bytes);
    rkre_plan_free(&plan);
    return result;
}

static int enlist(rkre_weights *weights, rkre_error *err)
{
    rkre_npu *npu = weights->npu;
    uint64_t size = weights->bytes[RKRE_OPERAND_B];
    pthread_mutex_lock(&npu->lock);
    int result = rkre_arena_take(&npu->arena, size, &weights->block, err);
    if (result == 0) {
        if ((weights->next = npu->weights))
            weights->next->link = &weights->next;
        weights->link = &npu->weights;
        npu->weights = weights;
        npu->resident_bytes += size;
        npu->uploaded_bytes += size;
    }
    pthread_mutex_unlock(&npu->lock);
    return result;
}

rkre_weights *rkre_weights_create(rkre_npu *npu, rkre_type type, uint32_t k, uint32_t n,
                                  const void *b, rkre_order order, rkre_error *err)
{
    if (!npu || !b || (order != RKRE_K_BY_N && order != RKRE_N_BY_K)) {
        rkre_error_set(err, "weights need an NPU, a matrix and an rkre_order");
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
    if (lay_out(weights, type, k, n, err) < 0 || enlist(weights, err) < 0) {
        free(weights);
        return NULL;
    }
    const rkre_arena_block *block = &weights->block;
    weights->request.b_transposed = order == RKRE_N_BY_K;
    weights->request.op->lay_out(&weights->request, RKRE_OPERAND_B, b,
                                 block->bo->bytes + block->offset);
    if (rkre_bo_to_device(block->bo, block->offset, block->size, err) < 0) {
        rkre_weights_destroy(weights);
        return NULL;
    }
    return weights;
}

void rkre_weights_destroy(rkre_weights *weights)
{
    if (!weights || is_inherited(weights->npu, NULL))
        return;
    rkre_npu *npu = weights->npu;
    pthread_mutex_lock(&npu->lock);
    if ((*weights->link = weights->next))
        weights->next->link = weights->link;
    npu->resident_bytes -= weights->bytes[RKRE_OPERAND_B];
    rkre_arena_give(&npu->arena, &weights->block);
    pthread_mutex_unlock(&npu->lock);
    free(weights);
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
        *space =
            (rkre_workspace){.device = npu->device, .formulas = npu->formulas, .domain = domain};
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

static int run_batches(const rkre_weights *weights, rkre_workspace *space, uint32_t m,
                       const uint8_t *a, uint8_t *c, rkre_error *err)
{
    rkre_request gemm = weights->request;
    uint64_t per_row = weights->bytes[RKRE_OPERAND_A] + weights->bytes[RKRE_OPERAND_C];
    uint32_t batch = RKRE_MIN(rkre_ceil_div(BATCH_BYTES, per_row), BATCH_ROWS);
    uint32_t address = weights->block.bo->address + weights->block.offset;
    for (; m > 0; m -= gemm.m) {
        gemm.m = RKRE_MIN(m, batch);
        if (rkre_workspace_run(space, &gemm, address, a, c, err) < 0)
            return -1;
        a += (size_t)gemm.m * gemm.k * rkre_dense_bytes(gemm.in);
        c += (size_t)gemm.m * gemm.n * rkre_dense_bytes(gemm.out);
    }
    return 0;
}

int rkre_matmul(const rkre_weights *weights, uint32_t m, const void *a, void *c, rkre_error *err)
{
    if (!weights || (m > 0 && (!a || !c)))
        return rkre_fail(err, "a product needs weights, A and C");
    if (is_inherited(weights->npu, err))
        return -1;
    rkre_workspace *space = borrow_workspace(weights->npu, weights->block.bo->domain);
    if (!space)
        return rkre_fail_memory(err);
    int result = run_batches(weights, space, m, a, c, err);
    return_workspace(weights->npu, space, result == 0);
    return result;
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
