/* The field codec: between a field's bits and the quantity that they stand for. */
#include "dict/dict.h"

int64_t rkre_field_stored(const rkre_field *field, uint32_t value)
{
    int64_t bits = rkre_field_get(field, value);
    if (field->kind == RKRE_FIELD_SIGNED && bits >> (field->width - 1))
        return bits - (1LL << field->width);
    return bits;
}

int64_t rkre_field_quantity(const rkre_field *field, uint32_t value)
{
    return (rkre_field_stored(field, value) + (field->kind == RKRE_FIELD_MINUS_ONE)) * field->scale;
}

bool rkre_field_encode(const rkre_field *field, int64_t quantity, uint32_t *bits)
{
    uint64_t stored = (uint64_t)(quantity / field->scale) - (field->kind == RKRE_FIELD_MINUS_ONE);
    *bits = (uint32_t)stored & field->mask >> field->low;
    return rkre_field_quantity(field, *bits << field->low) == quantity;
}

const char *rkre_field_value_name(const rkre_field *field, uint32_t bits)
{
    for (size_t i = 0; i < field->value_count; i++)
        if (field->values[i].value == bits)
            return field->values[i].name;
    return NULL;
}

const char *rkre_field_kind_name(rkre_field_kind kind)
{
    static const char *const NAMES[] = {
        [RKRE_FIELD_BITS] = "bits",       [RKRE_FIELD_FLAG] = "flag",
        [RKRE_FIELD_COUNT] = "count",     [RKRE_FIELD_MINUS_ONE] = "minus-one",
        [RKRE_FIELD_SIGNED] = "signed",   [RKRE_FIELD_ENUM] = "enum",
        [RKRE_FIELD_ADDRESS] = "address",
    };
    return NAMES[kind];
}
