#include "formats/flatbuffer.h"

#include <string.h>

#include "core/dtype.h"

enum {
    READS_PER_BYTE = 4
};

uint64_t rkre_flat_number(rkre_flat *file, uint64_t at, unsigned size)
{
    uint64_t value = 0;
    if (at <= file->size && size <= file->size - at)
        memcpy(&value, file->bytes + at, size);
    else
        file->damaged = true;
    return value;
}

float rkre_flat_float(rkre_flat *file, uint64_t at)
{
    return rkre_fp32_of_bits(at ? (uint32_t)rkre_flat_number(file, at, 4) : 0);
}

uint64_t rkre_flat_follow(rkre_flat *file, uint64_t at)
{
    return at ? at + rkre_flat_number(file, at, 4) : 0;
}

uint64_t rkre_flat_field(rkre_flat *file, uint64_t table, unsigned field)
{
    if (!table)
        return 0;
    uint64_t vtable = table - (uint64_t)(int32_t)rkre_flat_number(file, table, 4);
    if (4 + 2ULL * field + 2 > rkre_flat_number(file, vtable, 2))
        return 0;
    uint64_t offset = rkre_flat_number(file, vtable + 4 + 2ULL * field, 2);
    return offset ? table + offset : 0;
}

uint64_t rkre_flat_scalar(rkre_flat *file, uint64_t table, unsigned field, unsigned size)
{
    uint64_t at = rkre_flat_field(file, table, field);
    return at ? rkre_flat_number(file, at, size) : 0;
}

rkre_flat_vector rkre_flat_items(rkre_flat *file, uint64_t table, unsigned field,
                                 unsigned item_size)
{
    uint64_t at = rkre_flat_follow(file, rkre_flat_field(file, table, field));
    uint64_t count = at ? rkre_flat_number(file, at, 4) : 0;
    file->items_read += count;
    file->damaged |= (count && count * item_size > file->size - at - 4) ||
                     file->items_read > READS_PER_BYTE * file->size;
    return file->damaged || !count ? (rkre_flat_vector){0, 0} : (rkre_flat_vector){at + 4, count};
}

uint32_t rkre_flat_u32(rkre_flat *file, rkre_flat_vector numbers, uint64_t index)
{
    return index < numbers.count ? (uint32_t)rkre_flat_number(file, numbers.first + 4 * index, 4)
                                 : 0;
}

uint64_t rkre_flat_table(rkre_flat *file, rkre_flat_vector tables, uint64_t index)
{
    return index < tables.count ? rkre_flat_follow(file, tables.first + 4 * index) : 0;
}
