/* The model's view of the registers: the dictionary's fields, bound by name once. */
#ifndef RKRE_NPU_MODEL_FIELDS_H
#define RKRE_NPU_MODEL_FIELDS_H

#include "dict/regfile.h"

typedef enum rkre_setting_id {
#define FIELD(member, name) RKRE_SETTING_##member,
#include "npu/model/fields.inc"
#undef FIELD
    RKRE_SETTING_COUNT
} rkre_setting_id;

/* What one task runs with, as quantities: a size kept minus one is the size itself here. A field
 * is 0 when its block is not enabled, or when the SoC lacks it. */
typedef union rkre_settings {
    struct {
#define FIELD(member, name) int64_t member;
#include "npu/model/fields.inc"
#undef FIELD
    };
    int64_t all[RKRE_SETTING_COUNT];
} rkre_settings;

/* The bits of a register that belong to fields which the model does not know. */
typedef struct rkre_unknown_bits {
    const rkre_register *reg;
    uint32_t mask;
} rkre_unknown_bits;

typedef struct rkre_model_fields {
    const rkre_field *bound[RKRE_SETTING_COUNT];
    const char *missing; /* the first of the RK3588's names that the dictionary lacks */
    const rkre_register *pointer[RKRE_BLOCK_COUNT];
    rkre_unknown_bits *unknown;
    size_t unknown_count;
} rkre_model_fields;

int rkre_model_fields_bind(rkre_model_fields *fields, const rkre_dict *dict, rkre_error *err);
void rkre_model_fields_free(rkre_model_fields *fields);
void rkre_model_fields_read(const rkre_model_fields *fields, const rkre_regfile *regs,
                            uint32_t enable, rkre_settings *settings);
/* A field of an enabled block that the model does not know and that has left its reset value. */
const rkre_field *rkre_model_fields_unknown(const rkre_model_fields *fields,
                                            const rkre_regfile *regs, uint32_t enable);

#endif
