#include "diff/options.h"

#include <string.h>

#include "core/util.h"
#include "decode/layers.h"

static uint32_t parts_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        uint32_t parts;
    } groups[] = {{"words", RKRE_DIFF_WORDS}, {"contents", RKRE_DIFF_CONTENTS}};
    for (size_t i = 0; i < RKRE_COUNT(groups); i++)
        if (strlen(groups[i].name) == length && !strncmp(groups[i].name, name, length))
            return groups[i].parts;
    for (rkre_diff_part part = 0; part < RKRE_DIFF_PART_COUNT; part++)
        if (strlen(rkre_diff_part_name(part)) == length &&
            !strncmp(rkre_diff_part_name(part), name, length))
            return 1U << part;
    return 0;
}

static int read_parts(const rkre_option *options, const char *option, uint32_t *parts,
                      rkre_error *err)
{
    const char *list;
    for (size_t i = 0; (list = rkre_option_nth(options, option, i)); i++) {
        do {
            size_t length = strcspn(list, ",");
            if (!parts_named(list, length))
                return rkre_fail(err, "--%s: no part is called \"%.*s\"; see rkre diff --help",
                                 option, (int)length, list);
            *parts |= parts_named(list, length);
            list += length;
        } while (*list++);
    }
    return 0;
}

int rkre_diff_choose_parts(const rkre_option *options, uint32_t *parts, rkre_error *err)
{
    uint32_t only = 0, ignored = 0;
    if (read_parts(options, "only", &only, err) < 0 ||
        read_parts(options, "ignore", &ignored, err) < 0)
        return -1;
    *parts = (only ? only : (1U << RKRE_DIFF_PART_COUNT) - 1) & ~ignored;
    return *parts ? 0 : rkre_fail(err, "--ignore: no part is left to compare");
}

int rkre_diff_choose_layers(const rkre_option *options, rkre_reader *const readers[2],
                            bool *layers[2], rkre_error *err)
{
    int side = !rkre_reader_header(readers[0])->graph && rkre_reader_header(readers[1])->graph;
    bool in_other = rkre_layers_choose(options, readers[!side], &layers[!side], NULL) == 0;
    return rkre_layers_choose(options, readers[side], &layers[side], err) == 0 || in_other ? 0 : -1;
}

int rkre_allow_read(const rkre_option *options, const rkre_dict *dict, rkre_allow_list *list,
                    rkre_error *err)
{
    const char *given;
    for (size_t i = 0; (given = rkre_option_nth(options, "allow", i)); i++)
        if (rkre_allow_add(list, dict, given, err) < 0)
            return rkre_fail_in(err, "--allow %s", given);
    for (size_t i = 0; (given = rkre_option_nth(options, "allow-file", i)); i++)
        if (rkre_allow_load(list, dict, given, err) < 0)
            return -1;
    return 0;
}

/* A line for each reason, with the parts that it applies to. */
static void note_skipped(const rkre_diff_totals *totals, rkre_text *text)
{
    uint32_t told = 0;
    for (rkre_diff_part first = 0; first < RKRE_DIFF_PART_COUNT; first++) {
        if (!totals->skipped[first] || told >> first & 1)
            continue;
        rkre_text parts = {0};
        for (rkre_diff_part part = first; part < RKRE_DIFF_PART_COUNT; part++) {
            if (!totals->skipped[part] ||
                strcmp(totals->skipped[part], totals->skipped[first]) != 0)
                continue;
            rkre_text_printf(&parts, "%s%s", part == first ? "" : ", ", rkre_diff_part_name(part));
            told |= 1U << part;
        }
        rkre_text_printf(text, "not fully compared: %s: %s\n", rkre_text_string(&parts),
                         totals->skipped[first]);
        rkre_text_free(&parts);
    }
}

void rkre_diff_notes(rkre_reader *const readers[2], const rkre_diff_totals *totals,
                     const rkre_allow_list *allow, rkre_text *text)
{
    note_skipped(totals, text);
    for (int side = 0; side < 2; side++)
        if (rkre_reader_data_trouble(readers[side]))
            rkre_text_printf(text, "%s\n", rkre_reader_data_trouble(readers[side]));
    for (size_t i = 0; i < allow->count; i++)
        if (!allow->entries[i].hits)
            rkre_text_printf(text, "allowed, but not found: %s\n", allow->entries[i].name);
}
