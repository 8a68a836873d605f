/* Where each element of B went, in one capture. */
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "core/util.h"
#include "diff/learn/layout.h"
#include "diff/learn/solve/table.h"

enum {
    MAX_SUBMITS = 32 /* more than any index has digits */
};

typedef struct marks {
    unsigned bits;
    size_t count, submits;
    uint64_t *hashes[2]; /* of each element's values, in the given and in the packed buffer */
    uint8_t *bytes;
} marks;

void rkre_layouts_clear(rkre_layouts *layouts)
{
    for (rkre_layout *l = layouts->of_type; l < layouts->of_type + RKRE_COUNT(layouts->of_type);
         l++) {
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

static uint64_t element(const marks *m, size_t index)
{
    if (m->bits == 4)
        return m->bytes[index / 2] >> index % 2 * 4 & 15;
    uint64_t value = 0;
    memcpy(&value, m->bytes + index * (m->bits / 8), m->bits / 8);
    return value;
}

static bool read_marks(marks *m, const rkre_memory *memory)
{
    static const char *const roles[] = {"b", "b_packed"};
    size_t size = m->count * m->bits / 8;
    for (size_t side = 0; side < 2; side++) {
        const rkre_buffer *buffer = find_role(memory, roles[side]);
        if (!buffer || buffer->size < size || !rkre_memory_read(buffer, 0, m->bytes, size))
            return false;
        for (size_t i = 0; i < m->count; i++)
            m->hashes[side][i] = rkre_mix(m->hashes[side][i] + 1, element(m, i));
    }
    return true;
}

/* 1 when every submit showed both buffers, 0 when not, -1 on error. */
static int read_submits(marks *m, rkre_reader *reader, rkre_error *err)
{
    const rkre_event *event;
    int got = 0;
    while (m->submits < MAX_SUBMITS && (got = rkre_reader_next(reader, &event, err)) > 0) {
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        if (!read_marks(m, rkre_reader_memory(reader)))
            return 0;
        m->submits++;
    }
    return got < 0 ? -1 : m->submits > 0;
}

/* 1 when the elements pair off, 0 when not, -1 when out of memory. */
static int match_marks(const marks *m, uint32_t *place)
{
    rkre_map place_of = {0};
    int result = 1;
    for (size_t i = 0; i < m->count && result > 0; i++)
        result = rkre_map_put(&place_of, m->hashes[1][i], i) ? place_of.count == i + 1 : -1;
    for (size_t i = 0; i < m->count && result > 0; i++) {
        uint64_t *found = rkre_map_get(&place_of, m->hashes[0][i]);
        result = found && *found < m->count;
        if (result) {
            place[i] = (uint32_t)*found;
            *found = UINT64_MAX;
        }
    }
    rkre_map_clear(&place_of);
    return result;
}

/* Nothing says which nibble comes first, but the first element stays first under the right one. */
static void order_nibbles(rkre_layout *layout, uint32_t *place, size_t count)
{
    if (!layout->packing_count)
        layout->high_nibble_first = place[0] != 0 && place[1] == 1;
    for (size_t i = 0; i < count && layout->high_nibble_first; i += 2) {
        uint32_t low = place[i];
        place[i] = place[i + 1] ^ 1;
        place[i + 1] = low ^ 1;
    }
}

static int find_places(rkre_reader *reader, unsigned bits, size_t count, uint32_t *place,
                       rkre_error *err)
{
    marks m = {bits, count,
               .hashes = {calloc(count, sizeof(uint64_t)), calloc(count, sizeof(uint64_t))},
               .bytes = malloc(count * 4)};
    int result = place && m.hashes[0] && m.hashes[1] && m.bytes ? read_submits(&m, reader, err)
                                                                : rkre_fail_memory(err);
    if (result > 0 && (result = match_marks(&m, place)) < 0)
        rkre_error_set(err, "out of memory");
    free(m.hashes[0]);
    free(m.hashes[1]);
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
    if (layouts->soc && layouts->soc != header->soc)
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
    rkre_layout *layout = &layouts->of_type[dtype];
    layout->dtype = (rkre_dtype)dtype;
    size_t count = (size_t)(k * n);
    uint32_t *place = calloc(count, sizeof *place);
    int found = find_places(reader, rkre_dtype_bits(layout->dtype), count, place, err);
    if (found > 0 &&
        !RKRE_RESERVE(layout->packings, layout->packing_capacity, layout->packing_count + 1))
        found = rkre_fail_memory(err);
    if (found <= 0) {
        free(place);
        layouts->skipped++;
        return found;
    }
    if (layout->dtype == RKRE_INT4)
        order_nibbles(layout, place, count);
    layout->packings[layout->packing_count++] = (rkre_packing){(uint32_t)k, (uint32_t)n, place};
    layout->elements += count;
    layouts->elements += count;
    return 0;
}
