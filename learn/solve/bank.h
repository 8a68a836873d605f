/* Every small expression over some variables, by rising cost, with one kept of each set that
 * behaves alike. It grows on demand and serves all targets. Searches read it a row at a time: the
 * values of all entries on a few rows rule out nearly all of them. */
#ifndef RKRE_LEARN_SOLVE_BANK_H
#define RKRE_LEARN_SOLVE_BANK_H

#include "learn/solve/expr.h"

enum {
    RKRE_BANK_MAX_ENTRIES = 1 << 20,
    RKRE_BANK_COLUMNS = 20, /* a column lasts until this many others have been asked for */
};

typedef struct rkre_entry {
    uint32_t a, b; /* earlier entries; for a number or a variable, `a` is its value or index */
    uint8_t op, cost, operators;
    bool redundant; /* a number, or another entry scaled or shifted, which matching solves for */
} rkre_entry;

typedef struct rkre_bank rkre_bank;

/* Over the table's `variables`, a bit each. NULL when out of memory; nothing fails after that. */
rkre_bank *rkre_bank_create(const rkre_table *table, uint64_t variables);
void rkre_bank_free(rkre_bank *bank);

/* How many entries, `count` at most, cost no more than `cost`. Grows the bank to find out. */
size_t rkre_bank_reach(rkre_bank *bank, size_t count, int cost);
const rkre_entry *rkre_bank_entries(const rkre_bank *bank);
/* The values of the first `count` entries on one row. */
const int64_t *rkre_bank_column(rkre_bank *bank, size_t row, size_t count);
int64_t rkre_bank_value(const rkre_bank *bank, size_t entry, size_t row);
void rkre_bank_expr(const rkre_bank *bank, size_t entry, rkre_expr *expr);

#endif
