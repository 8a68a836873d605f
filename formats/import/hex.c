/* Hex as people paste it: words, halves or bytes, in a C array, a debugger's listing or a log.
 * Each way to read the numbers is tried, and the one that gives the most regcmd words is taken. */
#include <stdlib.h>
#include <string.h>

#include "formats/import/hex_tokens.h"

typedef struct reading {
    unsigned width;  /* bytes per number */
    bool high_first; /* the numbers of a word */
    bool swapped;    /* a number's digits are bytes in memory order, as xxd shows them */
    bool writes;     /* two numbers are a register and its value, not halves */
    bool unpadded;   /* a number without 0x may lack its leading zeros */
    bool numbered;   /* each run starts with an address or an index */
} reading;

/* How many numbers of one setting are part of a sound word. */
typedef struct tally {
    uint64_t window; /* its last numbers, as a word */
    uint32_t used;   /* not zero */
    uint32_t alone;  /* with others of the setting */
    uint32_t mixed;  /* with their neighbours, whatever the setting */
} tally;

typedef struct paste {
    rkre_hex_tokens tokens;
    tally *tallies;   /* by setting */
    uint32_t *chosen; /* the tokens that the reading takes */
    size_t count;
    bool settled; /* the reading takes every number, and makes only sound words and zeros */
} paste;

static const rkre_hex_token *chosen(const paste *text, size_t index)
{
    return &text->tokens.items[text->chosen[index]];
}

static bool has_width(const rkre_hex_token *token, reading how)
{
    if (token->damaged)
        return token->prefixed || (token->digits > 8) == (how.width == 8);
    if (token->digits > 2 * how.width)
        return false;
    if (token->prefixed || how.unpadded || (token->value == 0 && how.width >= 4))
        return true;
    return token->digits == 2 * how.width || (how.width == 8 && token->digits > 12);
}

/* Moves one more number into a word, and the oldest out. */
static uint64_t shift_in(uint64_t word, uint64_t number, reading how)
{
    unsigned bits = 8 * how.width;
    if (how.swapped)
        number = __builtin_bswap64(number) >> (64 - bits);
    if (bits == 64)
        return number;
    if (how.high_first)
        return word << bits | number;
    return word >> bits | number << (64 - bits);
}

/* The word for a register and its value; one that is not sound if there is no such register. */
static uint64_t as_write(uint64_t pair)
{
    uint32_t offset = (uint32_t)pair, value = (uint32_t)(pair >> 32);
    if (offset == RKRE_OFFSET_START)
        return rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, value);
    if (offset == 0 || offset > UINT16_MAX)
        return pair ? UINT64_MAX : 0;
    return rkre_word(rkre_offset_target((uint16_t)offset), (uint16_t)offset, value);
}

/* The word that starts at a chosen token; 0 past the end. */
static uint64_t word_at(const paste *text, size_t index, reading how)
{
    size_t end = index + 8 / how.width;
    uint64_t word = 0;
    for (; index < end && end <= text->count; index++)
        word = shift_in(word, chosen(text, index)->value, how);
    return how.writes ? as_write(word) : word;
}

/* A row of a hex dump has 16 bytes, and then those as text, which may look like hex. */
static bool is_gloss(const rkre_hex_token *token, size_t in_run, reading how)
{
    if (how.width >= 4 || token->prefixed)
        return false;
    return token->damaged || (how.width == 2 && in_run - how.numbered >= 8);
}

static void choose_by_width(paste *text, reading how)
{
    const rkre_hex_token *tokens = text->tokens.items;
    size_t in_run = 0;
    text->count = 0;
    for (size_t i = 0; i < text->tokens.count; i++) {
        in_run = tokens[i].first ? 0 : in_run + 1;
        if ((in_run > 0 || !how.numbered) && (how.writes || !tokens[i].place) &&
            !is_gloss(&tokens[i], in_run, how) && has_width(&tokens[i], how))
            text->chosen[text->count++] = (uint32_t)i;
    }
}

static bool holds_words(const paste *text, uint32_t setting, reading how)
{
    enum {
        MANY_WORDS = 16 /* which may stand among the other contents of a buffer */
    };
    const tally *count = &text->tallies[setting];
    uint32_t sound = RKRE_MAX(count->alone, count->mixed);
    if (setting == 0)
        return sound > 0;
    return 2 * sound > count->used || sound * how.width >= MANY_WORDS * 8;
}

/* Titles and commentary have numbers too. Those of a setting stay if many are part of words. */
static void drop_commentary(paste *text, reading how)
{
    size_t parts = 8 / how.width, covered = 0, kept = 0;
    memset(text->tallies, 0, (text->tokens.settings.count + 1) * sizeof *text->tallies);
    for (size_t i = 0; i < text->count; i++) {
        tally *count = &text->tallies[chosen(text, i)->setting];
        if (i >= covered && rkre_word_is_sound(word_at(text, i, how)))
            covered = i + parts;
        count->window = shift_in(count->window, chosen(text, i)->value, how);
        count->used += chosen(text, i)->value != 0;
        count->alone += !how.writes && rkre_word_is_sound(count->window) ? parts : 0;
        count->mixed += i < covered;
    }
    for (size_t i = 0; i < text->count; i++)
        if (holds_words(text, chosen(text, i)->setting, how))
            text->chosen[kept++] = text->chosen[i];
    /* Where no word has its target, there is nothing to go by. */
    if (kept > 0)
        text->count = kept;
}

static bool is_register(const rkre_hex_token *token)
{
    return token->value <= UINT16_MAX && token->value >> 12 != RKRE_BLOCK_PC &&
           rkre_word_is_likely(token->value);
}

/* Offsets alone would pass for words that lost their targets, or for each other's values. */
static bool is_list_of_registers(const paste *text)
{
    size_t registers = 0;
    for (size_t i = 0; i < text->count; i++)
        registers += is_register(chosen(text, i));
    return 4 * registers > 3 * text->count;
}

static int64_t try_reading(paste *text, reading how)
{
    choose_by_width(text, how);
    drop_commentary(text, how);
    if (is_list_of_registers(text))
        return 0;
    size_t parts = 8 / how.width;
    int64_t sound = 0, likely = 0, other = 0, in_blocks = 0;
    for (size_t i = 0; i + parts <= text->count; i += parts) {
        uint64_t word = word_at(text, i, how);
        sound += rkre_word_is_sound(word);
        likely += rkre_word_is_likely(word);
        other += word != 0 && !rkre_word_is_likely(word);
        in_blocks += rkre_word_offset(word) >> 12 != RKRE_BLOCK_PC;
    }
    text->settled = text->count == text->tokens.count && sound > 0 && sound == likely && !other;
    /* Words without their targets count for less, and only if there is little else. A whole buffer
     * has much that is not regcmd, so other words only break ties. */
    bool untargeted = likely >= 8 && likely > 4 * other;
    int64_t score = RKRE_MAX(4 * sound, untargeted ? likely - other : 0);
    /* Many lists of numbers have some that look like registers, so here all must. */
    if (how.writes)
        score = other == 0 && in_blocks >= 8 ? 2 * sound : 0;
    /* A column of pointers can pass for words without their targets. */
    return score ? score * (int64_t)(text->tokens.count + 1) - other - (likely - sound) / 2 : 0;
}

static int64_t best_reading(paste *text, reading *best)
{
    static const reading forms[] = {
        {.width = 8},
        {.width = 4},
        {.width = 4, .high_first = true},
        {.width = 4, .writes = true},
        {.width = 1},
        {.width = 2},
        {.width = 2, .swapped = true},
        {.width = 4, .swapped = true},
        {.width = 8, .swapped = true},
    };
    int64_t most = 0;
    for (unsigned variant = 0; variant < 4; variant++) {
        for (size_t i = 0; i < RKRE_COUNT(forms); i++) {
            reading how = forms[i];
            how.numbered = variant & 1;
            how.unpadded = variant & 2;
            int64_t score = try_reading(text, how);
            if (score > most) {
                most = score;
                *best = how;
            }
            if (text->settled)
                return most;
        }
    }
    return most;
}

/* One number too many or too few spoils every word after it. */
static int check_grouping(const paste *text, reading how, rkre_error *err)
{
    size_t parts = 8 / how.width;
    for (size_t i = 0; i < text->count; i++) {
        if (chosen(text, i)->damaged)
            return rkre_fail(err, "line %u: a number has a wrong character or too many digits",
                             chosen(text, i)->line);
        size_t group = i - i % parts;
        if (group != i && rkre_word_is_sound(word_at(text, i, how)) &&
            rkre_word_is_sound(word_at(text, i + parts, how)) &&
            rkre_word_is_sound(word_at(text, i + 2 * parts, how)) &&
            !rkre_word_is_sound(word_at(text, group, how)) &&
            !rkre_word_is_sound(word_at(text, group + parts, how)))
            return rkre_fail(err,
                             "line %u: from here the %u-bit numbers no longer group into words; "
                             "one before is missing or extra",
                             chosen(text, i)->line, 8 * how.width);
    }
    if (text->count % parts != 0)
        return rkre_fail(err, "line %u: the %zu numbers of %u bits do not make whole 64-bit words",
                         chosen(text, text->count - 1)->line, text->count, 8 * how.width);
    return 0;
}

/* Whether the numbers of a line are a register and several values, of 8 digits if `padded`. */
static bool is_table_row(const rkre_hex_token *row, size_t count, bool padded)
{
    size_t at = 0, values = 0;
    while (at < count && !is_register(&row[at]))
        at++;
    while (++at < count && !(is_register(&row[at]) && row[at].digits == 4 && at + 1 < count))
        values += row[at].digits == 8 || (row[at].prefixed && !padded);
    return values >= 2;
}

static bool is_same_write(const rkre_hex_token *a, const rkre_hex_token *b)
{
    return rkre_word_is_sound(a->value) && rkre_word_is_sound(b->value) &&
           rkre_word_offset(a->value) == rkre_word_offset(b->value);
}

/* Two programs side by side would be read as one, of which each write undoes the one before. */
static int check_columns(const paste *text, reading how, rkre_error *err)
{
    const rkre_hex_token *tokens = text->tokens.items;
    size_t rows = 0, wide = 0, in_words = 0, parts = 8 / how.width;
    uint32_t line = 0;
    for (size_t i = 0; !how.writes && i + parts <= text->count; i += parts)
        in_words += rkre_word_is_sound(word_at(text, i, how)) ? parts : 0;
    for (size_t start = 0, end = 0; start < text->tokens.count; start = end, rows++) {
        while (end < text->tokens.count && tokens[end].line == tokens[start].line)
            end++;
        /* A LUT is many writes to one register, but then the row before has that register too. */
        bool twice = end - start >= 2 && is_same_write(&tokens[end - 2], &tokens[end - 1]) &&
                     !(start && is_same_write(&tokens[start - 1], &tokens[end - 1]));
        bool table = 8 * in_words < text->tokens.count &&
                     is_table_row(tokens + start, end - start, how.writes);
        if ((twice || table) && !wide++)
            line = tokens[start].line;
    }
    if (wide < 2 || 2 * wide < rows)
        return 0;
    return rkre_fail(err,
                     "line %u: there are two columns of values, or more; give one column at a "
                     "time, beside its registers",
                     line);
}

/* Says how the numbers were read, and how many that could have been part of a word were not. */
static void note_reading(rkre_importer *importer, const paste *text, reading how)
{
    size_t alike = 0;
    for (size_t i = 0; i < text->tokens.count; i++)
        alike += text->tokens.items[i].digits == 2 * how.width && text->tokens.items[i].value;
    for (size_t i = 0; i < text->count; i++)
        alike -= chosen(text, i)->digits == 2 * how.width && chosen(text, i)->value;
    if (how.writes)
        rkre_importer_note(importer, "the numbers are read as registers and their values");
    else if (how.width < 8 || how.swapped)
        rkre_importer_note(importer, "the numbers are read as %s of %u bits, %s first",
                           how.swapped ? "bytes in groups" : "parts of words", 8 * how.width,
                           how.high_first ? "highest" : "lowest");
    if (alike && how.width >= 4)
        rkre_importer_note(importer,
                           "words are taken from lines %u to %u; %zu other number%s of that "
                           "width %s left out",
                           chosen(text, 0)->line, chosen(text, text->count - 1)->line, alike,
                           rkre_plural(alike), alike == 1 ? "is" : "are");
}

static int import_paste(rkre_importer *importer, paste *text, rkre_error *err)
{
    text->tallies = calloc(text->tokens.settings.count + 1, sizeof *text->tallies);
    text->chosen = calloc(text->tokens.count + 1, sizeof *text->chosen);
    if (!text->tallies || !text->chosen)
        return rkre_fail_memory(err);
    reading how = {.width = 8};
    bool found = best_reading(text, &how) > 0;
    try_reading(text, how);
    int status = check_columns(text, how, err);
    if (status < 0 || !found)
        return status;
    /* After a lost half, low and high seem to change places. The first word tells the true order.
     */
    if (how.width == 4 && !how.writes && !how.swapped && text->count % 2 != 0)
        how.high_first = !rkre_word_is_sound(word_at(text, 0, (reading){.width = 4}));
    if (check_grouping(text, how, err) < 0)
        return -1;
    if (how.writes)
        importer->header->unknown |= RKRE_UNKNOWN_TRAILERS;
    note_reading(importer, text, how);
    for (size_t i = 0; i < text->count; i += 8 / how.width)
        if (rkre_importer_add_word(importer, word_at(text, i, how), err) < 0)
            return -1;
    return rkre_importer_cut_unsorted(importer, err);
}

int rkre_hex_import(rkre_importer *importer, rkre_error *err)
{
    paste text = {0};
    rkre_importer_describe(importer, "hex", RKRE_UNKNOWN_BUT_WORDS, false);
    int status = rkre_hex_tokens_read(importer, &text.tokens, err);
    if (status == 0)
        status = import_paste(importer, &text, err);
    if (status == 0 && importer->task_count == 0)
        status = rkre_fail(err, "is in no format that rkre knows: text with no regcmd words");
    rkre_hex_tokens_free(&text.tokens);
    free(text.tallies);
    free(text.chosen);
    return status;
}
