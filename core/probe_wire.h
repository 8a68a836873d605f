/* Between rkre and rkre-probe, the program that calls the vendor's runtime for it. Header only.
 *
 * The probe only makes calls: operands are made and results checked outside it, where nothing is
 * emulated. It has a stream socket as descriptor 3, reports there whether the runtime loaded, and
 * then serves requests until the socket closes.
 *
 *   matmul: request; report with A, B and C; for each pass (A, B; report; C); last report
 *   model:  request; report; a tensor for each input, then each output; for each input, a
 *           uint32_t that says whether to hand it over as bytes, and its floats; report; floats of
 * each output; last report
 *
 * A report of a failure is always the last. */
#ifndef RKRE_CORE_PROBE_WIRE_H
#define RKRE_CORE_PROBE_WIRE_H

#include <stdint.h>

enum {
    RKRE_PROBE_FD = 3,
    RKRE_PROBE_MAX_RANK = 16,
    RKRE_PROBE_MAX_TENSORS = 1024,
    RKRE_PROBE_PATH = 4096,
};

/* The runtime's own numbers. */
enum {
    RKRE_RKNN_MATMUL_FP16 = 1,
    RKRE_RKNN_MATMUL_INT8 = 2,
    RKRE_RKNN_MATMUL_INT4 = 10,
    RKRE_RKNN_NHWC = 1,
};

typedef struct rkre_probe_request {
    uint32_t m, k, n, type, b_native, ac_native, core_mask;
    uint32_t passes;   /* with operands; 0 runs once on whatever the buffers hold */
    uint32_t wants_c;  /* after each pass */
    uint32_t is_model; /* then only core_mask above counts */
    uint32_t words_only;
    char labels[256];
    char capture[RKRE_PROBE_PATH]; /* "" for none */
    char model[RKRE_PROBE_PATH];
} rkre_probe_request;

typedef struct rkre_probe_tensor {
    uint32_t rank, sizes[RKRE_PROBE_MAX_RANK];
    uint32_t bytes;  /* of a model's tensor: as floats */
    uint32_t format; /* of a model's tensor */
} rkre_probe_tensor;

typedef enum rkre_probe_failure {
    RKRE_PROBE_NO_FAILURE,
    RKRE_PROBE_CANNOT_LOAD,   /* `text` says why */
    RKRE_PROBE_CANNOT_RECORD, /* `code` is errno */
    RKRE_PROBE_CALL_REFUSED,  /* `text` is the call, and `code` its result */
    RKRE_PROBE_RUN_FAILED,    /* the same, for the call that runs the job */
} rkre_probe_failure;

typedef struct rkre_probe_report {
    uint32_t failure;
    int32_t code;
    char text[256];
    rkre_probe_tensor operands[3];
    uint32_t inputs, outputs;
} rkre_probe_report;

#endif
