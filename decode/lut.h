/* The two lookup tables of one core, as its tasks have loaded them, and the curve that they hold.
 */
#ifndef RKRE_DECODE_LUT_H
#define RKRE_DECODE_LUT_H

#include "dict/fields.h"

enum {
    RKRE_TABLE_COUNT = 2, /* LE, then LO */
    RKRE_TABLE_ENTRIES = 513,
};

/* A zeroed one is empty. */
typedef struct rkre_tables {
    int16_t entries[RKRE_TABLE_COUNT][RKRE_TABLE_ENTRIES];
    uint16_t loaded[RKRE_TABLE_COUNT]; /* entries from the first on that were written */
    uint32_t table, index;
    bool writable;
    struct rkre_known_curve {
        uint64_t hash;
        const char *name;
    } known[16];
} rkre_tables;

/* Follows a write to the register at `offset`, which `regs` holds already. */
void rkre_tables_write(rkre_tables *tables, const rkre_fields *f, const rkre_regfile *regs,
                       uint16_t offset);
/* The activation whose curve the tables have, at any scale, such as "sigmoid"; or "". */
const char *rkre_tables_curve(rkre_tables *tables);

#endif
