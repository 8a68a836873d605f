/* The inside of a dictionary, shared by its loader and its look-ups. */
#ifndef RKRE_DICT_TABLES_H
#define RKRE_DICT_TABLES_H

#include <jansson.h>

#include "dict/fields.h"

struct rkre_dict {
    const rkre_soc *soc;
    char *folder;
    json_t *json; /* holds the strings */
    rkre_register *registers;
    rkre_field *fields;
    size_t register_count, field_count;
    rkre_fields bound;
    rkre_dict *built_in; /* of a user's dictionary, which may be bound to its fields */
    struct rkre_derived *derived[RKRE_SETTING_COUNT];
    bool declared_absent[RKRE_SETTING_COUNT];
    void **owned;
    size_t owned_count, owned_capacity;
    uint16_t position[0x10000 / 4]; /* by offset: the register's index plus one */
};

int rkre_dict_bind(rkre_dict *dict, bool built_in, rkre_error *err);
void rkre_dict_unbind(rkre_dict *dict);

#endif
