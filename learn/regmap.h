/* Completes a registers.json, so that every bit that the samples set lies in a field. */
#ifndef RKRE_LEARN_REGMAP_H
#define RKRE_LEARN_REGMAP_H

#include <jansson.h>

#include "core/oracle.h"
#include "learn/bounds.h"

/* What is added is marked as inferred, and is named after the
 * registers of `like` unless that is NULL. */
int rkre_regmap_complete(json_t *file, const rkre_dict *like, const rkre_frame *frame,
                         rkre_solver *solver, rkre_error *err);

/* The oracle of what the samples show: the vendor for its programs, and else the model. */
rkre_oracle rkre_samples_oracle(const rkre_samples *samples);

/* Keep the orders of a registers.json: rising offsets, and falling bits. Both take over the last
 * argument, and return -1 when out of memory. */
int rkre_regmap_insert_register(json_t *file, json_t *reg);
int rkre_regmap_insert_field(json_t *reg, json_t *field);
/* The register at this offset, or NULL. */
json_t *rkre_regmap_register(const json_t *file, unsigned offset);
/* Of the objects of a file that has been loaded without error. */
unsigned rkre_regmap_offset(const json_t *reg);
uint32_t rkre_regmap_mask(const json_t *field);

#endif
