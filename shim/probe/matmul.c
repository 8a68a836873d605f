#include <string.h>

#include "shim/probe/probe.h"

enum {
    A,
    B,
    C,
    OPERANDS
};

typedef struct matmul_info {
    uint32_t m, k, n, type, b_native, ac_native;
    uint32_t later[58]; /* newer runtimes read more */
} matmul_info;

typedef struct matmul_operand {
    char name[256];
    uint32_t rank, sizes[RKRE_PROBE_MAX_RANK], bytes, type;
} matmul_operand;

/* The start of the runtime's record. */
typedef struct rknn_memory {
    void *bytes;
} rknn_memory;

typedef struct matmul {
    int (*create)(rknn_context *, matmul_info *, matmul_operand *);
    int (*set_core_mask)(rknn_context, uint32_t);
    int (*set_memory)(rknn_context, rknn_memory *, matmul_operand *);
    int (*run)(rknn_context);
    int (*destroy)(rknn_context);
    rknn_memory *(*create_memory)(rknn_context, uint32_t);
    int (*destroy_memory)(rknn_context, rknn_memory *);

    rknn_context context;
    matmul_operand operands[OPERANDS];
    rknn_memory *memory[OPERANDS];
} matmul;

static bool find_functions(probe *self, matmul *job)
{
    return probe_find(self, &job->create, "rknn_matmul_create") &&
           probe_find(self, &job->set_core_mask, "rknn_matmul_set_core_mask") &&
           probe_find(self, &job->set_memory, "rknn_matmul_set_io_mem") &&
           probe_find(self, &job->run, "rknn_matmul_run") &&
           probe_find(self, &job->destroy, "rknn_matmul_destroy") &&
           probe_find(self, &job->create_memory, "rknn_create_mem") &&
           probe_find(self, &job->destroy_memory, "rknn_destroy_mem");
}

static bool create(probe *self, matmul *job)
{
    const rkre_probe_request *request = &self->request;
    matmul_info info = {request->m,        request->k,         request->n, request->type,
                        request->b_native, request->ac_native, {0}};
    probe_role("regcmd");
    return probe_called(self, job->create(&job->context, &info, job->operands),
                        "rknn_matmul_create");
}

static bool prepare(probe *self, matmul *job)
{
    static const char *const roles[] = {"a", "b", "c"};
    if (self->request.core_mask &&
        !probe_called(self, job->set_core_mask(job->context, self->request.core_mask),
                      "rknn_matmul_set_core_mask"))
        return false;
    for (size_t i = 0; i < OPERANDS; i++) {
        rkre_probe_tensor *tensor = &self->report.operands[i];
        tensor->rank = job->operands[i].rank;
        tensor->bytes = job->operands[i].bytes;
        memcpy(tensor->sizes, job->operands[i].sizes, sizeof tensor->sizes);
        probe_role(roles[i]);
        job->memory[i] = job->create_memory(job->context, tensor->bytes);
        if (!job->memory[i] || !job->memory[i]->bytes)
            return probe_called(self, -1, "rknn_create_mem");
    }
    probe_send_report(self);
    return true;
}

/* B is packed when its memory is set, so that comes after filling it, in every pass. */
static bool run_pass(probe *self, matmul *job)
{
    for (size_t i = A; i <= B && self->request.passes; i++)
        probe_read(job->memory[i]->bytes, job->operands[i].bytes);
    for (size_t i = 0; i < OPERANDS; i++) {
        probe_role(i == B ? "b_packed" : NULL);
        if (!probe_called(self, job->set_memory(job->context, job->memory[i], &job->operands[i]),
                          "rknn_matmul_set_io_mem"))
            return false;
    }
    int code = job->run(job->context);
    if (code != 0)
        return probe_fail(self, RKRE_PROBE_RUN_FAILED, code, "rknn_matmul_run");
    probe_send_report(self);
    if (self->request.wants_c)
        probe_write(job->memory[C]->bytes, job->operands[C].bytes);
    return true;
}

void probe_matmul(probe *self)
{
    matmul job = {0};
    if (!find_functions(self, &job) || !create(self, &job))
        return;
    bool going = prepare(self, &job) && run_pass(self, &job);
    for (uint32_t pass = 1; going && pass < self->request.passes; pass++)
        going = run_pass(self, &job);
    for (size_t i = 0; i < OPERANDS; i++)
        if (job.memory[i])
            job.destroy_memory(job.context, job.memory[i]);
    job.destroy(job.context);
    probe_role(NULL);
}
