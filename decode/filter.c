#include "decode/filter.h"

#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/util.h"

enum {
    ITEM_SIZE = 128
};

/* Copies the next item of a list and moves past it. False after the last. */
static bool next_item(const char **list, char item[ITEM_SIZE])
{
    if (!*list)
        return false;
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, ",");
    *list = start[length] ? start + length + 1 : NULL;
    length = RKRE_MIN(length, (size_t)ITEM_SIZE - 1);
    memcpy(item, start, length);
    item[length] = '\0';
    return true;
}

static bool parse_range(char *item, struct rkre_number_range *range)
{
    int64_t first = 0, last = UINT32_MAX;
    char *dash = strchr(item, '-');
    if (dash)
        *dash = '\0';
    bool valid = rkre_parse_int(item, &first);
    if (!dash)
        last = first;
    else if (dash[1])
        valid = valid && rkre_parse_int(dash + 1, &last);
    if (dash)
        *dash = '-';
    *range = (struct rkre_number_range){(uint32_t)first, (uint32_t)last};
    return valid && first <= last && last <= UINT32_MAX;
}

int rkre_number_set_add(rkre_number_set *set, const char *list, rkre_error *err)
{
    char item[ITEM_SIZE];
    while (next_item(&list, item)) {
        struct rkre_number_range *range = RKRE_PUSH(set->ranges, set->count, set->capacity);
        if (!range)
            return rkre_fail_memory(err);
        if (!parse_range(item, range))
            return rkre_fail(err, "'%s' is not a number or a range such as 4-7", item);
    }
    return 0;
}

bool rkre_number_set_has(const rkre_number_set *set, uint32_t number)
{
    for (size_t i = 0; i < set->count; i++)
        if (number >= set->ranges[i].first && number <= set->ranges[i].last)
            return true;
    return set->count == 0;
}

static int add_block(rkre_filter *filter, const rkre_dict *dict, const char *name, rkre_error *err)
{
    size_t count = 0;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    rkre_text known = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(registers[i].block, name) == 0) {
            filter->blocks |= 1U << (registers[i].offset >> 12);
            rkre_text_free(&known);
            return 0;
        }
        if (i == 0 || strcmp(registers[i].block, registers[i - 1].block) != 0)
            rkre_text_printf(&known, "%s%s", i ? ", " : "", registers[i].block);
    }
    rkre_error_set(err, "no block is called '%s'; there are %s", name, rkre_text_string(&known));
    rkre_text_free(&known);
    return -1;
}

int rkre_filter_add_blocks(rkre_filter *filter, const rkre_dict *dict, const char *list,
                           rkre_error *err)
{
    char item[ITEM_SIZE];
    while (next_item(&list, item))
        if (add_block(filter, dict, item, err) < 0)
            return -1;
    return 0;
}

int rkre_filter_add_fields(rkre_filter *filter, const rkre_dict *dict, const char *list,
                           rkre_error *err)
{
    size_t count = 0;
    rkre_dict_fields(dict, &count);
    if (!filter->fields && !(filter->fields = calloc(count + 1, sizeof *filter->fields)))
        return rkre_fail_memory(err);

    char item[ITEM_SIZE];
    while (next_item(&list, item)) {
        const rkre_register *reg = rkre_dict_register(dict, item, NULL);
        for (size_t i = 0; reg && i < reg->field_count; i++)
            filter->fields[reg->fields[i].index] = true;
        if (reg)
            continue;
        const rkre_field *field = rkre_dict_field(dict, item, err);
        if (!field)
            return -1;
        filter->fields[field->index] = true;
    }
    return 0;
}

void rkre_filter_free(rkre_filter *filter)
{
    free(filter->submits.ranges);
    free(filter->tasks.ranges);
    free(filter->cores.ranges);
    free(filter->layers);
    free(filter->fields);
    *filter = (rkre_filter){0};
}

bool rkre_filter_is_partial(const rkre_filter *filter)
{
    return filter->blocks || filter->fields;
}

bool rkre_filter_has_block(const rkre_filter *filter, uint16_t offset)
{
    return !rkre_filter_is_partial(filter) || (filter->blocks >> (offset >> 12) & 1);
}

uint32_t rkre_filter_named_bits(const rkre_filter *filter, const rkre_register *reg)
{
    uint32_t bits = 0;
    for (size_t i = 0; filter->fields && reg && i < reg->field_count; i++)
        if (filter->fields[reg->fields[i].index])
            bits |= reg->fields[i].mask;
    return bits;
}

int rkre_option_numbers(const rkre_option *options, const char *name, rkre_number_set *set,
                        rkre_error *err)
{
    const char *list = NULL;
    for (size_t i = 0; (list = rkre_option_nth(options, name, i)); i++)
        if (rkre_number_set_add(set, list, err) < 0)
            return rkre_fail_in(err, "--%s", name);
    return 0;
}
