/* One question to the dictionary, as `rkre reg` takes it, and its answer. */
#ifndef RKRE_DICT_LOOKUP_H
#define RKRE_DICT_LOOKUP_H

#include "core/text.h"
#include "dict/dict.h"

typedef struct rkre_lookup {
    const rkre_register *reg; /* NULL for a word that writes no register */
    const rkre_field *field;  /* when one field was asked for */
    bool has_value, has_word;
    uint32_t value;
    uint64_t word;
} rkre_lookup;

/* `subject` is a register, a field, an offset, or a whole word of 16 hex digits. */
int rkre_lookup_start(const rkre_dict *dict, const char *subject, rkre_lookup *lookup,
                      rkre_error *err);
/* `setting` is the register's value, or FIELD=NUMBER with the stored number or an enum's name. */
int rkre_lookup_set(rkre_lookup *lookup, const char *setting, rkre_error *err);

/* For a terminal. */
void rkre_lookup_text(const rkre_lookup *lookup, rkre_text *text);
/* One line. */
void rkre_lookup_json(const rkre_lookup *lookup, rkre_text *text);

#endif
