/* The numbers in pasted text, with what stands around each. */
#ifndef RKRE_FORMATS_IMPORT_HEX_TOKENS_H
#define RKRE_FORMATS_IMPORT_HEX_TOKENS_H

#include "formats/import/importer.h"

typedef struct rkre_hex_token {
    uint64_t value;
    uint32_t line;
    /* Numbers share a setting when the same letters stand before their run on a line. Setting 0
     * has none: the run starts its line, after any index or timestamp. */
    uint32_t setting;
    uint8_t digits;
    bool prefixed; /* with 0x */
    bool first;    /* of its run */
    bool damaged;  /* meant as a number, but none */
    bool place;    /* its key calls it an address, as in "regcmd_addr=0x40" */
} rkre_hex_token;

typedef struct rkre_hex_tokens {
    rkre_hex_token *items;
    size_t count, capacity;
    rkre_map settings; /* from a hash of the letters to the setting */
    bool in_comment;
    uint32_t comment_line;
} rkre_hex_tokens;

int rkre_hex_tokens_read(rkre_importer *importer, rkre_hex_tokens *tokens, rkre_error *err);
void rkre_hex_tokens_free(rkre_hex_tokens *tokens);

#endif
