/* The register dictionary of one SoC: the only list of registers, bit positions and address
 * fields. docs/dictionary.md gives its JSON. */
#ifndef RKRE_DICT_DICT_H
#define RKRE_DICT_DICT_H

#include <stdbool.h>

#include "core/soc.h"

typedef enum rkre_field_kind {
    RKRE_FIELD_BITS, /* no known arithmetic meaning */
    RKRE_FIELD_FLAG,
    RKRE_FIELD_COUNT,
    RKRE_FIELD_MINUS_ONE,
    RKRE_FIELD_SIGNED,
    RKRE_FIELD_ENUM,
    RKRE_FIELD_ADDRESS,
} rkre_field_kind;

typedef struct rkre_evidence {
    const char *source;     /* a public project, a document, or a device's name */
    const char *oracle;     /* "silicon", "vendor", "model" or "document" */
    const char *confidence; /* "high", "medium" or "low" */
    const char *note;       /* may be "" */
} rkre_evidence;

typedef struct rkre_enum_value {
    uint32_t value;
    const char *name;
} rkre_enum_value;

typedef struct rkre_register rkre_register;

/* Strings are never NULL; an absent one is "". */
typedef struct rkre_field {
    const rkre_register *reg;
    const char *name;      /* "DATA_BANK" */
    const char *full_name; /* "CNA_CBUF_CON0.DATA_BANK" */
    size_t index;          /* among all fields of the dictionary */
    uint16_t offset;       /* of its register */
    unsigned low, width;
    uint32_t mask; /* in place */
    rkre_field_kind kind;
    uint32_t scale; /* the quantity per unit stored; for an address, bytes */
    bool written;   /* an address that the NPU writes through */
    bool inferred;  /* the name is a guess */
    const char *meaning, *dispute;
    const rkre_enum_value *values;
    size_t value_count;
    const rkre_evidence *evidence;
    size_t evidence_count;
    /* Set for a formula or a constant of dict/fields.h. A constant has no `reg`. */
    const struct rkre_derived *derived;
} rkre_field;

struct rkre_register {
    const char *name; /* "CNA_CBUF_CON0" */
    const char *block, *meaning, *dispute;
    size_t index;
    uint16_t offset;
    uint32_t reset;
    uint32_t known_mask; /* the bits that fields cover */
    bool inferred;
    bool port;                 /* every write counts, as with LUT data */
    const rkre_field *address; /* its address field, or NULL */
    const rkre_field *fields;  /* highest bits first */
    size_t field_count;
    const rkre_evidence *evidence;
    size_t evidence_count;
    /* Its name and fields in listings of version 1, where they differ; or NULL. */
    const rkre_register *alias;
};

typedef struct rkre_dict rkre_dict;

/* Loads FOLDER/SOC/registers.json or FOLDER/registers.json; NULL gives the built-in one. A loaded
 * dictionary never changes, so threads may share it. */
rkre_dict *rkre_dict_load(const rkre_soc *soc, const char *folder, rkre_error *err);
/* `name` is for messages. Other files of such a dictionary are the built-in ones. */
rkre_dict *rkre_dict_parse(const rkre_soc *soc, const char *name, const char *text, size_t length,
                           rkre_error *err);
void rkre_dict_free(rkre_dict *dict);

const rkre_soc *rkre_dict_soc(const rkre_dict *dict);
/* The folder given to rkre_dict_load, or NULL. */
const char *rkre_dict_folder(const rkre_dict *dict);

/* By rising offset. */
const rkre_register *rkre_dict_registers(const rkre_dict *dict, size_t *count);
const rkre_field *rkre_dict_fields(const rkre_dict *dict, size_t *count);
/* Constant time. NULL for an unknown register. */
const rkre_register *rkre_dict_at(const rkre_dict *dict, uint16_t offset);

/* By what a user types, in any case: "0x1040", "CNA_CBUF_CON0", "REG_CNA_CBUF_CON0", "CBUF_CON0".
 * An ambiguous name is an error that lists the choices. */
const rkre_register *rkre_dict_register(const rkre_dict *dict, const char *name, rkre_error *err);
/* The register whose alias has this full name, or NULL. */
const rkre_register *rkre_dict_alias(const rkre_dict *dict, const char *name);
/* One of the register's fields or, failing that, of its alias; or NULL. */
const rkre_field *rkre_register_field(const rkre_register *reg, const char *name);
/* "REGISTER.FIELD" with the register as above, "FIELD" alone, or a register with one field. */
const rkre_field *rkre_dict_field(const rkre_dict *dict, const char *name, rkre_error *err);

/* The field's bits in a register's value. */
static inline uint32_t rkre_field_get(const rkre_field *field, uint32_t value)
{
    return (value & field->mask) >> field->low;
}

/* `value` with the field's bits replaced; excess bits are dropped. */
static inline uint32_t rkre_field_set(const rkre_field *field, uint32_t value, uint32_t bits)
{
    return (value & ~field->mask) | (bits << field->low & field->mask);
}

/* The bits as a number, negative if the field is signed. This is what formulas give. */
int64_t rkre_field_stored(const rkre_field *field, uint32_t value);
/* What the field stands for: stored, plus one if so kept, times the scale. */
int64_t rkre_field_quantity(const rkre_field *field, uint32_t value);
/* The reverse of rkre_field_quantity. False when the field cannot hold it. */
bool rkre_field_encode(const rkre_field *field, int64_t quantity, uint32_t *bits);
/* The name of an enum's value, or NULL. */
const char *rkre_field_value_name(const rkre_field *field, uint32_t bits);
/* As the JSON spells it: "minus-one". */
const char *rkre_field_kind_name(rkre_field_kind kind);

#endif
