/* Chooses a product's slices and tiles by the bytes that they move. */
#ifndef RKRE_SYNTH_GEMM_TRAFFIC_H
#define RKRE_SYNTH_GEMM_TRAFFIC_H

#include "synth/emit.h"

/* Of A, B, C and any bias, between the NPU and memory. */
typedef struct rkre_gemm_traffic {
    uint64_t vendors, chosen;
} rkre_gemm_traffic;

/* Sets `gemm->cut` to what moves least, and never more than the vendor's plan. With `keep_slices`,
 * as for weights that are already packed, it chooses the tiles alone. */
int rkre_gemm_least_traffic(rkre_emitter *emitter, rkre_request *gemm, bool keep_slices,
                            rkre_gemm_traffic *traffic, rkre_error *err);

#endif
