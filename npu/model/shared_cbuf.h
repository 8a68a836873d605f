/* One CBUF for all cores, in which each task says where its features and weights lie. */
#ifndef RKRE_NPU_MODEL_SHARED_CBUF_H
#define RKRE_NPU_MODEL_SHARED_CBUF_H

#include "npu/model/cna.h"

enum {
    RKRE_IMAGE_LANES = 4 /* of weights for each tap, whatever channels an image has */
};

/* Takes the place of rkre_cna_fetch. */
int rkre_shared_cbuf_fetch(rkre_exec *job, rkre_conv *conv);

#endif
