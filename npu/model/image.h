/* The CNA's path for packed images: pixels of one to four channels with no gaps between them, and
 * the input converter, which normalizes them and requantizes int8 features. */
#ifndef RKRE_NPU_MODEL_IMAGE_H
#define RKRE_NPU_MODEL_IMAGE_H

#include "npu/model/cna.h"

/* Also checks that a task with no image leaves this path alone. */
int rkre_image_check(rkre_exec *job, const rkre_conv *conv);
void rkre_image_fetch_row(rkre_dma *dma, const rkre_conv *conv, int64_t y, uint8_t *row);

/* Passes a row that was fetched through the converter, if that is on. */
void rkre_image_convert(const rkre_conv *conv, uint8_t *row);

#endif
