/* Bare little-endian words: a regcmd file, or the bytes of a whole buffer. */
#include "formats/import/importer.h"

enum {
    TARGET_LOW_BIT = 1,
    FEWEST_WORDS = 8, /* that tell a regcmd from other data */
};

/* Mesa's decoder wants targets without bit 0, and files are rewritten to suit it. One rewriter
 * leaves the start word with no target at all. */
static uint64_t with_low_bit(uint64_t word)
{
    if (rkre_word_target(word) == 0 && rkre_word_offset(word) == RKRE_OFFSET_START)
        return rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, rkre_word_value(word));
    uint64_t restored = word | (uint64_t)TARGET_LOW_BIT << 48;
    return rkre_word_is_sound(restored) ? restored : word;
}

static void restore_targets(rkre_importer *importer)
{
    size_t sound = 0, restorable = 0;
    for (size_t i = 0; i < importer->word_count; i++) {
        uint64_t word = importer->words[i];
        sound += rkre_word_is_sound(word);
        /* Small numbers look like writes to PC 0, so only other blocks count. */
        restorable += rkre_word_offset(word) >> 12 != RKRE_BLOCK_PC && with_low_bit(word) != word;
    }
    if (restorable < FEWEST_WORDS || restorable < 4 * sound)
        return;
    for (size_t i = 0; i < importer->word_count; i++)
        importer->words[i] = with_low_bit(importer->words[i]);
    rkre_importer_note(importer, "the file has bit 0 of each target cleared; it was set again");
}

bool rkre_word_is_likely(uint64_t word)
{
    uint16_t offset = rkre_word_offset(word), target = rkre_offset_target(offset);
    bool lost_target = rkre_word_target(word) == 0 || rkre_word_target(word) == target - 1;
    if (lost_target && offset >> 12 != RKRE_BLOCK_PC)
        word = rkre_word(target, offset, 0);
    return rkre_word_is_sound(word);
}

int rkre_importer_cut_unsorted(rkre_importer *importer, rkre_error *err)
{
    size_t used = 0, likely = 0;
    restore_targets(importer);
    for (size_t i = 0; i < importer->word_count; i++) {
        used += importer->words[i] != 0;
        likely += rkre_word_is_likely(importer->words[i]);
    }
    /* Damaged words inside a program must stay, for lint to find; constants before it must not. */
    size_t first = 0;
    while (first < importer->word_count && importer->words[first] == 0)
        first++;
    bool program = first < importer->word_count && rkre_word_is_likely(importer->words[first]) &&
                   likely * 10 >= used * 9;
    return rkre_importer_cut_words(importer, !program, err);
}

int rkre_binary_add_tasks(rkre_importer *importer, const uint8_t *bytes, size_t size,
                          rkre_error *err)
{
    for (size_t at = 0; at + 8 <= size; at += 8)
        if (rkre_importer_add_word(importer, rkre_little_endian(bytes + at, 8), err) < 0)
            return -1;
    return rkre_importer_cut_unsorted(importer, err);
}

int rkre_binary_import(rkre_importer *importer, rkre_error *err)
{
    if (rkre_count_records(importer->bytes, importer->size) > 0)
        return rkre_folder_import_around(importer, err);
    if (importer->size / 8 > RKRE_IMPORT_MAX_WORDS)
        return rkre_fail(err, "is no capture or model, and is over the limit of %d MiB for words",
                         RKRE_IMPORT_MAX_WORDS >> 17);
    rkre_importer_describe(importer, "regcmd-bin", RKRE_UNKNOWN_BUT_WORDS, false);
    if (rkre_binary_add_tasks(importer, importer->bytes, importer->size, err) < 0)
        return -1;
    if (importer->task_count == 0)
        return rkre_fail(err, "is in no format that rkre knows: binary data with no regcmd words");
    return 0;
}
