/* The one binding of fields. fields.inc lists the entries that C code acts on, and a dictionary
 * binds each to a field, a formula or a constant (docs/dictionary.md). Any other entry is absent,
 * and its user must say what that means:
 *
 *     const rkre_fields *f = rkre_dict_bindings(dict);
 *     if (f->data_bank)
 *         banks = rkre_regfile_quantity(regs, f->data_bank);
 */
#ifndef RKRE_DICT_FIELDS_H
#define RKRE_DICT_FIELDS_H

#include "dict/regfile.h"

typedef enum rkre_setting_id {
#define FIELD(block, entry, name) RKRE_SETTING_##entry,
#include "dict/fields.inc"
#undef FIELD
    RKRE_SETTING_COUNT,
    RKRE_SETTING_FIRST_OPTIONAL = RKRE_SETTING_cbuf_width, /* and all after it */
} rkre_setting_id;

/* NULL where absent. A formula or a constant is a field of its own, with `derived` set. */
typedef union rkre_fields {
    struct {
#define FIELD(block, entry, name) const rkre_field *entry;
#include "dict/fields.inc"
#undef FIELD
    };
    const rkre_field *all[RKRE_SETTING_COUNT];
} rkre_fields;

const rkre_fields *rkre_dict_bindings(const rkre_dict *dict);
/* The RK3588's name for an entry's field, and its block. */
const char *rkre_setting_name(rkre_setting_id id);
rkre_block rkre_setting_block(rkre_setting_id id);
/* The name of the first entry in those blocks that is absent, though the dictionary does not say
 * so; or NULL. */
const char *rkre_dict_lacks(const rkre_dict *dict, uint32_t enable);
/* The bits of a register that some entry reads. */
uint32_t rkre_dict_bound_bits(const rkre_dict *dict, const rkre_register *reg);

#endif
