/* Looking up and showing what an outline holds of one task. */
#include <stdlib.h>

#include "decode/address.h"
#include "diff/compare/outline.h"

rkre_state rkre_outline_state(const rkre_outline *outline, const rkre_outline_task *task)
{
    rkre_state state;
    state.offsets = rkre_pool_get(&outline->pool, task->offsets, &state.count);
    state.values = rkre_pool_get(&outline->pool, task->values, NULL);
    state.pointers = rkre_pool_get(&outline->pool, task->pointers, &state.pointer_count);
    state.count /= sizeof *state.offsets;
    state.pointer_count /= sizeof *state.pointers;
    return state;
}

/* For offsets, and for pointers, which start with theirs. */
static int by_offset(const void *wanted, const void *item)
{
    uint32_t a = *(const uint32_t *)wanted, b = *(const uint32_t *)item;
    return (a > b) - (a < b);
}

const uint32_t *rkre_state_value(const rkre_state *state, uint32_t offset)
{
    const uint32_t *found =
        bsearch(&offset, state->offsets, state->count, sizeof offset, by_offset);
    return found ? &state->values[found - state->offsets] : NULL;
}

const rkre_outline_address *rkre_state_pointer(const rkre_state *state, uint32_t offset)
{
    return bsearch(&offset, state->pointers, state->pointer_count, sizeof *state->pointers,
                   by_offset);
}

void rkre_value_text(const rkre_field *field, uint32_t value, rkre_text *text)
{
    uint32_t bits = rkre_field_get(field, value);
    const char *name = rkre_field_value_name(field, bits);
    if (name) {
        rkre_text_puts(text, name);
    } else if (field->kind == RKRE_FIELD_BITS && bits > 9) {
        rkre_text_puts(text, "0x");
        rkre_text_hex(text, bits, 1);
    } else {
        rkre_text_int(text, rkre_field_stored(field, value));
    }
}

void rkre_pointer_text(const rkre_outline *outline, const rkre_outline_address *pointer,
                       rkre_text *text)
{
    if (pointer && pointer->buffer != RKRE_NONE) {
        rkre_buffer_text(&outline->buffers[pointer->buffer].buffer, text);
        rkre_text_puts(text, "+");
    }
    rkre_text_puts(text, "0x");
    rkre_text_hex(text, pointer ? pointer->place : 0, 1);
}
