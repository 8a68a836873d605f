/* Kernel logs with "TAG[12]: off=0x1004 val=0x0000000e routing=0x02" for each word. The routing is
 * the target's high byte, and may be left out. Lines with other tags repeat some of the entries. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/digits.h"
#include "formats/import/importer.h"

typedef struct entry {
    uint64_t index, word;
    bool routed;
} entry;

/* The entries of one task. */
typedef struct routing_log {
    entry *entries;
    size_t count, capacity;
    rkre_map by_index;   /* to places in `entries` */
    rkre_map last_index; /* by the hash of a tag */
    bool guessed;        /* some word has no routing */
} routing_log;

/* The "[" of the entry's number, which stands just before "off=", or NULL. */
static const char *index_bracket(const char *line)
{
    const char *at = strcasestr(line, "off=");
    while (at && at > line && strchr(" :", at[-1]))
        at--;
    if (!at || at == line || *--at != ']')
        return NULL;
    while (at > line && (isdigit((unsigned char)at[-1]) || at[-1] == ' '))
        at--;
    return at > line && at[-1] == '[' ? at - 1 : NULL;
}

static bool is_entry(const char *line)
{
    return strcasestr(line, "off=") && strcasestr(line, "val=") &&
           (index_bracket(line) || strcasestr(line, "routing="));
}

/* In a dump of a buffer, "off" is the place of a word or of its half, and no register. */
bool rkre_routing_recognizes(const char *line)
{
    uint64_t offset, value;
    return is_entry(line) && rkre_hex_after(line, "off=", UINT16_MAX, &offset) &&
           rkre_hex_after(line, "val=", UINT8_MAX, &value) && value &&
           offset >> 12 != RKRE_BLOCK_PC && rkre_word_is_likely(offset);
}

static int by_index(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static int finish_task(rkre_importer *importer, routing_log *log, rkre_error *err)
{
    size_t count = log->count;
    if (!count)
        return 0;
    entry *entries = log->entries;
    qsort(entries, count, sizeof *entries, by_index);
    uint64_t missing = entries[count - 1].index + 1 - count;
    if (missing)
        rkre_importer_note(importer, "the log lacks %llu of the entries of task %u",
                           (unsigned long long)missing, importer->next_index);
    log->count = 0;
    rkre_map_free(&log->by_index);
    rkre_map_free(&log->last_index);
    for (size_t i = 0; i < count; i++) {
        /* The marker's target has no high byte, so it reads as a zero word. */
        bool marker = !entries[i].word && i + 1 < count && rkre_word_is_start(entries[i + 1].word);
        log->guessed |= !entries[i].routed;
        if (rkre_importer_add_word(
                importer, marker ? rkre_word(RKRE_TARGET_MARKER, 0, 0) : entries[i].word, err) < 0)
            return -1;
    }
    return rkre_importer_cut_words(importer, false, err);
}

static int read_entry(const char *line, entry *out, rkre_error *err)
{
    uint64_t offset, value, routing = 0;
    out->routed = strcasestr(line, "routing=") != NULL;
    if (!rkre_hex_after(line, "off=", UINT16_MAX, &offset) ||
        !rkre_hex_after(line, "val=", UINT32_MAX, &value) ||
        (out->routed && !rkre_hex_after(line, "routing=", UINT8_MAX, &routing)))
        return rkre_fail(err, "expected off=, val= and any routing= with 4, 8 and 2 hex digits");
    uint16_t target = routing ? (uint16_t)(routing << 8 | 1) : 0;
    if (!routing && offset == RKRE_OFFSET_START)
        target = RKRE_TARGET_START;
    else if (!out->routed && offset)
        target = rkre_offset_target((uint16_t)offset);
    out->word = rkre_word(target, (uint16_t)offset, (uint32_t)value);
    return 0;
}

static uint64_t tag_hash(const char *line, const char *bracket)
{
    const char *tag = bracket;
    while (tag > line && (isalpha((unsigned char)tag[-1]) || tag[-1] == '_'))
        tag--;
    return XXH3_64bits(tag, (size_t)(bracket - tag));
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    routing_log *log = state;
    entry read;
    if (!is_entry(line))
        return 0;
    if (read_entry(line, &read, err) < 0)
        return -1;
    const char *bracket = index_bracket(line);
    uint64_t tag = bracket ? tag_hash(line, bracket) : 0;
    read.index = bracket ? (uint32_t)rkre_leading_number(bracket + 1, 10) : log->count;
    const uint64_t *last = rkre_map_get(&log->last_index, tag);
    const uint64_t *place = rkre_map_get(&log->by_index, read.index);
    entry *same = place ? &log->entries[*place] : NULL;
    if ((last && read.index <= *last) || (same && (same->word ^ read.word) << 16)) {
        same = NULL;
        if (finish_task(importer, log, err) < 0)
            return -1;
    }
    if (!rkre_map_put(&log->last_index, tag, read.index))
        return rkre_fail_memory(err);
    if (same && !read.routed)
        return 0;
    if (!same && !(rkre_map_put(&log->by_index, read.index, log->count) &&
                   (same = RKRE_PUSH(log->entries, log->count, log->capacity))))
        return rkre_fail_memory(err);
    *same = read;
    return 0;
}

int rkre_routing_import(rkre_importer *importer, rkre_error *err)
{
    routing_log log = {0};
    rkre_importer_describe(importer, "off-val-routing", RKRE_UNKNOWN_BUT_WORDS, false);
    int status = rkre_importer_each_line(importer, read_line, &log, err);
    if (status == 0)
        status = finish_task(importer, &log, err);
    if (log.guessed)
        rkre_importer_note(importer, "words with no routing are given their register's target");
    free(log.entries);
    rkre_map_free(&log.by_index);
    rkre_map_free(&log.last_index);
    return status;
}
