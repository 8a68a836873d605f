/* Records the vendor's runtime, or any command, on a device. One probe process serves request after
 * request, and is started again after a crash. */
#ifndef RKRE_PROBE_PROBE_H
#define RKRE_PROBE_PROBE_H

#include <stdatomic.h>

#include "core/dtype.h"
#include "core/oracle.h"
#include "core/text.h"
#include "npu/driver.h"
#include "replay/inference.h"

typedef struct rkre_prober_options {
    const char *runtime;         /* librknnrt; NULL when only commands are run */
    bool on_board;               /* the machine's own NPU, not a virtual one */
    const rkre_dict *dict;       /* of the virtual NPU; see rkre_vdriver_create */
    rkre_vdriver_options device; /* its callbacks are the prober's */
    bool words_only;
    bool verbose;       /* the program's output goes to our standard error */
    unsigned timeout_s; /* of one request; 0 for none */
    /* Once it is set, the request under way fails, except on a board. May be NULL. */
    const atomic_int *stop;
} rkre_prober_options;

typedef enum rkre_probe_end {
    RKRE_PROBE_RECORDED,
    RKRE_PROBE_WRONG,   /* recorded, and the product is not the CPU's */
    RKRE_PROBE_FAILED,  /* recorded, and the job or the command failed */
    RKRE_PROBE_REFUSED, /* from here on there is no whole capture */
    RKRE_PROBE_CRASHED,
    RKRE_PROBE_TIMED_OUT,
    RKRE_PROBE_END_COUNT,
} rkre_probe_end;

typedef struct rkre_probe_result {
    rkre_probe_end end;
    char detail[512];        /* why, unless recorded */
    bool unsupported;        /* the software NPU refused a task */
    uint64_t checked, wrong; /* elements of C that were compared with the CPU's */
} rkre_probe_result;

/* "recorded", "wrong", "failed", "refused", "crashed" or "timeout". */
const char *rkre_probe_end_name(rkre_probe_end end);
/* Appends the members "result" and, where they apply, "detail", "checked", "wrong" and "oracle". */
void rkre_probe_result_json(const rkre_probe_result *result, rkre_oracle oracle, rkre_text *text);

typedef struct rkre_prober rkre_prober;

/* What the options point to must outlive the prober. One caller at a time. */
rkre_prober *rkre_prober_create(const rkre_prober_options *options, rkre_error *err);
void rkre_prober_free(rkre_prober *prober);

typedef enum rkre_fill {
    RKRE_FILL_RANDOM, /* and C is checked, if the device computes */
    RKRE_FILL_INDEX,  /* one job for each digit of the number of B's elements, counted from 1 */
    RKRE_FILL_ZERO,
} rkre_fill;

extern const char *const rkre_fill_names[4]; /* ends with NULL */

typedef struct rkre_matmul_request {
    uint32_t m, k, n;
    rkre_dtype dtype; /* fp16, int8 or int4 */
    bool ac_native, b_native;
    uint32_t core_mask; /* 0 leaves the choice to the driver */
    rkre_fill fill;
    uint64_t seed;
    struct rkre_operands *given; /* the user's A or B, which the call takes over; or NULL */
    const char *c_path;          /* a .npy for the runtime's product, or NULL */
} rkre_matmul_request;

enum {
    RKRE_MATMUL_LABELS = 8,
    RKRE_MAX_SIDE = 1 << 24, /* of M, K and N */
};

void rkre_matmul_labels(const rkre_matmul_request *matmul, rkre_label labels[RKRE_MATMUL_LABELS]);

typedef struct rkre_inference {
    const char *model; /* a .rknn */
    rkre_tensor_files files;
    uint32_t core_mask;
} rkre_inference;

/* Each records to `capture`, which may be NULL. What the runtime or the command does is a result;
 * -1 means that nothing could be tried, or recorded. */
int rkre_prober_matmul(rkre_prober *prober, const rkre_matmul_request *matmul, const char *capture,
                       rkre_probe_result *result, rkre_error *err);
int rkre_prober_model(rkre_prober *prober, const rkre_inference *inference, const char *capture,
                      rkre_probe_result *result, rkre_error *err);
int rkre_prober_command(rkre_prober *prober, const char *const *argv, const rkre_label *labels,
                        size_t label_count, const char *capture, rkre_probe_result *result,
                        rkre_error *err);

#endif
