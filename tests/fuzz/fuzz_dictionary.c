/* The loader of registers.json, and the look-ups and the codec on whatever it accepts. */
#include <stdlib.h>

#include "dict/regfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rkre_error err;
    rkre_dict *dict = rkre_dict_parse(rkre_soc_default(), "fuzz", (const char *)bytes, size, &err);
    if (!dict)
        return 0;
    static rkre_regfile regs;
    rkre_regfile_reset(&regs, dict);
    size_t count;
    const rkre_field *fields = rkre_dict_fields(dict, &count);
    for (const rkre_field *field = fields; field < fields + count; field++) {
        uint32_t bits, value = 0xdeadbeef;
        if (rkre_dict_at(dict, field->offset) != field->reg ||
            !rkre_field_encode(field, rkre_field_quantity(field, value), &bits) ||
            bits != rkre_field_get(field, value))
            abort();
        rkre_dict_field(dict, field->name, &err);
    }
    rkre_dict_free(dict);
    return 0;
}
