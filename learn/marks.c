/* Where each element of B went, in one capture. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "learn/layout.h"

typedef struct marks {
    rkre_dtype dtype;
    size_t count;
    uint32_t *numbers; /* what the digits so far add up to, at each place of the packed buffer */
    uint8_t *bytes;
} marks;

void rkre_layouts_free(rkre_layouts *layouts)
{
    for (rkre_learned_layout *l = layouts->of_type;
         l < layouts->of_type + RKRE_COUNT(layouts->of_type); l++) {
        for (size_t i = 0; i < l->packing_count; i++)
            free(l->packings[i].place);
        free(l->packings);
        free(l->formula);
    }
    *layouts = (rkre_layouts){0};
}

static const rkre_buffer *find_role(const rkre_memory *memory, const char *role)
{
    for (size_t i = 0; i < rkre_memory_live_count(memory); i++)
        if (strcmp(rkre_memory_live(memory, i)->role, role) == 0)
            return rkre_memory_live(memory, i);
    return NULL;
}

static uint32_t digit_at(const marks *m, size_t place)
{
    double value = rkre_dtype_load(m->dtype, m->bytes, place);
    uint32_t mask = (1U << rkre_mark_bits(m->dtype)) - 1;
    return value > -65536 && value < 65536 ? (uint32_t)(int32_t)value & mask : 0;
}

static bool read_digit(marks *m, const rkre_memory *memory, unsigned shift)
{
    const rkre_buffer *buffer = find_role(memory, "b_packed");
    size_t size = m->count * rkre_dtype_bits(m->dtype) / 8;
    if (!buffer || buffer->size < size || !rkre_memory_read(buffer, 0, m->bytes, size))
        return false;
    for (size_t i = 0; i < m->count; i++)
        m->numbers[i] |= digit_at(m, i) << shift;
    return true;
}

/* 1 when every digit was there, 0 when not, -1 on error. */
static int read_digits(marks *m, rkre_reader *reader, rkre_error *err)
{
    for (unsigned shift = 0; m->count >> shift;) {
        const rkre_event *event;
        int got = rkre_reader_next(reader, &event, err);
        if (got <= 0)
            return got;
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        if (!read_digit(m, rkre_reader_memory(reader), shift))
            return 0;
        shift += rkre_mark_bits(m->dtype);
    }
    return 1;
}

/* False unless each element turns up once. */
static bool invert(const marks *m, size_t swap, uint32_t *place)
{
    memset(place, 0xff, m->count * sizeof *place);
    for (size_t i = 0; i < m->count; i++) {
        uint32_t index = m->numbers[i] - 1;
        if (index >= m->count || place[index] != UINT32_MAX)
            return false;
        place[index] = (uint32_t)(i ^ swap);
    }
    return true;
}

static int find_places(rkre_reader *reader, rkre_learned_layout *layout, size_t count,
                       uint32_t *place, rkre_error *err)
{
    marks m = {layout->dtype, count, calloc(count, sizeof *m.numbers), malloc(count * 4)};
    int result =
        place && m.numbers && m.bytes ? read_digits(&m, reader, err) : rkre_fail_memory(err);
    /* The nibble that holds the first element is taken to be the first. */
    if (result > 0 && !layout->packing_count)
        layout->high_nibble_first = layout->dtype == RKRE_INT4 && m.numbers[1] == 1;
    if (result > 0)
        result = invert(&m, layout->high_nibble_first, place);
    free(m.numbers);
    free(m.bytes);
    return result;
}

static bool read_shape(const rkre_header *header, int64_t *k, int64_t *n, int64_t *dtype)
{
    return rkre_header_label(header, "k", k) && rkre_header_label(header, "n", n) &&
           rkre_header_label(header, "dtype", dtype) && *dtype >= 0 && *dtype <= RKRE_TF32 &&
           *k > 0 && *n > 0 && *k <= RKRE_MAX_MARKED_ELEMENTS && *n <= RKRE_MAX_MARKED_ELEMENTS &&
           *k * *n % 2 == 0;
}

int rkre_layouts_add(rkre_layouts *layouts, rkre_reader *reader, rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    const char *name = rkre_reader_name(reader);
    if (layouts->soc && !rkre_soc_same(layouts->soc, header->soc))
        return rkre_fail(err, "%s: is of another SoC than the rest; learn one at a time", name);
    layouts->soc = header->soc;
    int64_t k, n, dtype;
    if (!read_shape(header, &k, &n, &dtype)) {
        layouts->skipped++;
        return 0;
    }
    if (k * n > RKRE_MAX_MARKED_ELEMENTS - (int64_t)layouts->elements)
        return rkre_fail(err, "%s: the captures' B have more than %d elements in all", name,
                         RKRE_MAX_MARKED_ELEMENTS);
    rkre_learned_layout *layout = &layouts->of_type[dtype];
    layout->dtype = (rkre_dtype)dtype;
    size_t count = (size_t)(k * n);
    uint32_t *place = calloc(count, sizeof *place);
    int found = find_places(reader, layout, count, place, err);
    if (found > 0 &&
        !RKRE_RESERVE(layout->packings, layout->packing_capacity, layout->packing_count + 1))
        found = rkre_fail_memory(err);
    if (found <= 0) {
        free(place);
        layouts->skipped++;
        return found;
    }
    layout->packings[layout->packing_count++] = (rkre_packing){(uint32_t)k, (uint32_t)n, place};
    layout->elements += count;
    layouts->elements += count;
    return 0;
}
