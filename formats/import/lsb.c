/* "[ADDRESS] lsb 0201000000b11040 - commentary": every 8 bytes of a buffer as a word, program or
 * not. One tool leaves out the words whose value is 0. */
#include <ctype.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

typedef struct lsb_listing {
    uint64_t address; /* of the last word */
    bool has_gaps;
} lsb_listing;

static const char *find_digits(const char *line)
{
    const char *at = strcasestr(line, "] lsb ");
    if (!at)
        return NULL;
    at += strlen("] lsb ");
    at += strspn(at, " ");
    return at[0] == '0' && tolower((unsigned char)at[1]) == 'x' ? at + 2 : at;
}

static bool is_word(const char *digits)
{
    return strspn(digits, "0123456789abcdefABCDEF") == 16;
}

bool rkre_lsb_recognizes(const char *line)
{
    const char *digits = find_digits(line);
    return digits && is_word(digits);
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    lsb_listing *listing = state;
    const char *digits = find_digits(line);
    if (!digits)
        return 0;
    if (!is_word(digits))
        return rkre_fail(err, "expected 16 hex digits after \"lsb\"");
    const char *bracket = memrchr(line, '[', (size_t)(digits - line));
    uint64_t address = bracket ? rkre_leading_number(bracket + 1, 16) : 0;
    uint64_t word = rkre_leading_number(digits, 16);
    if (importer->word_count > 0 && address > listing->address + 8 && rkre_word_is_start(word))
        listing->has_gaps = true;
    listing->address = address;
    return rkre_importer_add_word(importer, word, err);
}

int rkre_lsb_import(rkre_importer *importer, rkre_error *err)
{
    lsb_listing listing = {0};
    rkre_importer_describe(importer, "lsb", RKRE_UNKNOWN_BUT_WORDS, false);
    if (rkre_importer_each_line(importer, read_line, &listing, err) < 0 ||
        rkre_importer_cut_words(importer, true, err) < 0)
        return -1;
    if (importer->task_count == 0)
        return rkre_fail(err, "an lsb listing, but of a buffer that holds no regcmd");
    if (listing.has_gaps) {
        importer->header->unknown |= RKRE_UNKNOWN_TRAILERS;
        rkre_importer_note(importer, "the listing leaves out words, so the tasks are incomplete");
    }
    return 0;
}
