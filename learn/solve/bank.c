#include "learn/solve/bank.h"

#include <stdlib.h>

#include "core/util.h"

enum {
    POINTS = 40,      /* on which entries are told apart */
    REAL_POINTS = 32, /* the rest are invented, and keep apart what the samples cannot */
    MAX_COST = 48,
    MAX_OPERATORS = 3,
    DEEP_ENTRIES = 60000, /* entries of MAX_OPERATORS would crowd out the rest beyond this */
    MAX_OPERANDS = 1 << 17,
    SEEN_SLOTS = 2 * RKRE_BANK_MAX_ENTRIES,
    FEW_VARIABLES = 6,
};

#define MAX_MAGNITUDE (INT64_C(1) << 44)
#define NO_OPERAND UINT32_MAX

typedef struct span {
    uint32_t first, end;
} span;

typedef struct column {
    size_t row, count;
    uint64_t used;
    int64_t *values;
} column;

struct rkre_bank {
    const rkre_table *table;
    uint64_t variables;
    rkre_entry *entries;
    size_t count;
    int cost; /* every entry up to this cost has been made */
    span spans[MAX_COST + 1][MAX_OPERATORS + 1];

    size_t real_points;
    int64_t points[RKRE_MAX_VARIABLES][POINTS];
    uint64_t *seen;              /* hashes of the entries' values on the points */
    uint32_t *operand_of;        /* for each entry, where `operands` has those values */
    int64_t (*operands)[POINTS]; /* kept for entries that others may be built on */
    size_t operand_count;

    column columns[RKRE_BANK_COLUMNS];
    uint64_t clock;
};

static bool uses(const rkre_bank *bank, size_t variable)
{
    return bank->variables >> variable & 1;
}

static void add_point(size_t *rows, size_t *count, size_t row)
{
    for (size_t i = 0; i < *count; i++)
        if (rows[i] == row)
            return;
    if (*count < REAL_POINTS)
        rows[(*count)++] = row;
}

/* Extremes come first, as only they tell x from max(x, 2). */
static size_t choose_rows(const rkre_bank *bank, size_t *rows)
{
    const rkre_table *table = bank->table;
    size_t count = 0;
    for (size_t v = 0; v < table->variable_count && count < REAL_POINTS / 2; v++) {
        if (!uses(bank, v))
            continue;
        const rkre_variable *variable = &table->variables[v];
        size_t low = 0, high = 0;
        while (variable->values[low] != variable->min)
            low++;
        while (variable->values[high] != variable->max)
            high++;
        add_point(rows, &count, low);
        add_point(rows, &count, high);
    }
    for (size_t row = 0; row < table->row_count && count < REAL_POINTS; row++)
        add_point(rows, &count, row);
    return count;
}

static void choose_points(rkre_bank *bank)
{
    const rkre_table *table = bank->table;
    size_t rows[REAL_POINTS];
    bank->real_points = choose_rows(bank, rows);
    uint64_t random = 1;
    for (size_t v = 0; v < table->variable_count; v++)
        for (size_t i = 0; i < POINTS; i++)
            bank->points[v][i] = i < bank->real_points
                                     ? table->variables[v].values[rows[i]]
                                     : rkre_table_invent(table, v, false, &random);
}

/* Memory is reserved for the largest bank at once; the system supplies pages as they are used. */
rkre_bank *rkre_bank_create(const rkre_table *table, uint64_t variables)
{
    rkre_bank *bank = calloc(1, sizeof *bank);
    if (!bank)
        return NULL;
    bank->table = table;
    bank->variables = variables;
    bank->entries = calloc(RKRE_BANK_MAX_ENTRIES, sizeof *bank->entries);
    bank->operand_of = calloc(RKRE_BANK_MAX_ENTRIES, sizeof *bank->operand_of);
    bank->seen = calloc(SEEN_SLOTS, sizeof *bank->seen);
    bank->operands = calloc(MAX_OPERANDS, sizeof *bank->operands);
    bool whole = bank->entries && bank->operand_of && bank->seen && bank->operands;
    for (size_t i = 0; i < RKRE_BANK_COLUMNS; i++) {
        bank->columns[i].values = calloc(RKRE_BANK_MAX_ENTRIES, sizeof(int64_t));
        whole = whole && bank->columns[i].values;
    }
    if (!whole) {
        rkre_bank_free(bank);
        return NULL;
    }
    choose_points(bank);
    return bank;
}

void rkre_bank_free(rkre_bank *bank)
{
    if (!bank)
        return;
    for (size_t i = 0; i < RKRE_BANK_COLUMNS; i++)
        free(bank->columns[i].values);
    free(bank->entries);
    free(bank->operand_of);
    free(bank->seen);
    free(bank->operands);
    free(bank);
}

/* False when an earlier entry has the same values. */
static bool is_new(rkre_bank *bank, const int64_t *values)
{
    uint64_t even = 1, odd = 2;
    for (size_t i = 0; i < POINTS; i += 2) {
        even = rkre_mix(even, (uint64_t)values[i]);
        odd = rkre_mix(odd, (uint64_t)values[i + 1]);
    }
    uint64_t hash = rkre_mix(even * 3, odd) | 1;
    for (size_t slot = (size_t)(hash >> 8) % SEEN_SLOTS;; slot = (slot + 1) % SEEN_SLOTS) {
        if (bank->seen[slot] == hash)
            return false;
        if (!bank->seen[slot]) {
            bank->seen[slot] = hash;
            return true;
        }
    }
}

static void add_entry(rkre_bank *bank, rkre_entry entry, const int64_t *values, bool is_operand)
{
    if (bank->count == RKRE_BANK_MAX_ENTRIES || !is_new(bank, values))
        return;
    bank->operand_of[bank->count] = NO_OPERAND;
    if (is_operand && bank->operand_count < MAX_OPERANDS) {
        for (size_t i = 0; i < POINTS; i++)
            bank->operands[bank->operand_count][i] = values[i];
        bank->operand_of[bank->count] = (uint32_t)bank->operand_count++;
    }
    bank->entries[bank->count++] = entry;
}

static void add_number(rkre_bank *bank, uint32_t number)
{
    if (rkre_cost_number(number) != bank->cost)
        return;
    int64_t values[POINTS];
    for (size_t i = 0; i < POINTS; i++)
        values[i] = number;
    add_entry(bank, (rkre_entry){number, 0, RKRE_TERM_NUMBER, (uint8_t)bank->cost, 0, true}, values,
              true);
}

static void add_leaves(rkre_bank *bank)
{
    const rkre_table *table = bank->table;
    for (uint32_t v = 0; v < table->variable_count; v++) {
        const rkre_variable *variable = &table->variables[v];
        if (!uses(bank, v) || variable->cost != bank->cost)
            continue;
        /* Among many variables, switches are left to the search by cases. */
        bool is_operand =
            !rkre_is_switch(variable) || __builtin_popcountll(bank->variables) <= FEW_VARIABLES;
        add_entry(bank, (rkre_entry){v, 0, RKRE_TERM_NAME, (uint8_t)bank->cost, 0, false},
                  bank->points[v], is_operand);
    }
    for (uint32_t number = 1; number <= 256; number++)
        add_number(bank, number);
    for (uint32_t number = 300; number <= 1000; number += 100)
        add_number(bank, number);
    for (uint32_t number = 512; number <= 65536; number *= 2) {
        add_number(bank, number);
        add_number(bank, number - 1);
    }
}

static bool is_commutative(rkre_operator op)
{
    return op == RKRE_TERM_ADD || op == RKRE_TERM_MULTIPLY || op == RKRE_TERM_MIN ||
           op == RKRE_TERM_MAX || op == RKRE_TERM_AND;
}

static bool is_number(const rkre_bank *bank, uint32_t entry)
{
    return bank->entries[entry].op == RKRE_TERM_NUMBER;
}

/* Pairs that only spell something else again are not worth evaluating. */
static bool is_pointless(const rkre_bank *bank, rkre_operator op, uint32_t a, uint32_t b)
{
    if (is_number(bank, a))
        return is_number(bank, b) || is_commutative(op);
    if (!is_number(bank, b))
        return is_commutative(op) && a > b;
    const rkre_entry *left = &bank->entries[a];
    if (op == RKRE_TERM_SHIFT_LEFT)
        return true;
    if (left->operators == 0 || !is_number(bank, left->b))
        return false;
    if (op == RKRE_TERM_ADD || op == RKRE_TERM_SUBTRACT)
        return left->op == RKRE_TERM_ADD || left->op == RKRE_TERM_SUBTRACT;
    return left->op == op && is_commutative(op);
}

/* False when the result is undefined or huge on a sample, or the same everywhere. */
static inline bool combine_as(const rkre_bank *bank, rkre_operator op, const int64_t *a,
                              const int64_t *b, int64_t *values)
{
    bool varies = false;
    for (size_t i = 0; i < bank->real_points; i++) {
        values[i] = rkre_operator_apply(op, a[i], b[i]);
        if (values[i] < -MAX_MAGNITUDE || values[i] > MAX_MAGNITUDE)
            return false;
        varies |= values[i] != values[0];
    }
    for (size_t i = bank->real_points; varies && i < POINTS; i++)
        values[i] = rkre_operator_apply(op, a[i], b[i]);
    return varies;
}

static void add_pair(rkre_bank *bank, rkre_operator op, uint32_t a, uint32_t b)
{
    if (bank->operand_of[b] == NO_OPERAND || is_pointless(bank, op, a, b))
        return;
    int64_t values[POINTS];
    if (!combine_as(bank, op, bank->operands[bank->operand_of[a]],
                    bank->operands[bank->operand_of[b]], values))
        return;
    uint8_t operators = bank->entries[a].operators + bank->entries[b].operators + 1;
    bool redundant = op <= RKRE_TERM_MULTIPLY && (is_number(bank, a) || is_number(bank, b));
    add_entry(bank, (rkre_entry){a, b, (uint8_t)op, (uint8_t)bank->cost, operators, redundant},
              values, operators < 2 || bank->count < DEEP_ENTRIES / 4);
}

static void add_pairs(rkre_bank *bank, rkre_operator op, span left, span right)
{
    for (uint32_t a = left.first; a < left.end && bank->count < RKRE_BANK_MAX_ENTRIES; a++)
        for (uint32_t b = right.first; b < right.end && bank->operand_of[a] != NO_OPERAND; b++)
            add_pair(bank, op, a, b);
}

static void add_compounds(rkre_bank *bank, int operators)
{
    static const rkre_operator ops[] = {
        RKRE_TERM_MULTIPLY, RKRE_TERM_ADD,        RKRE_TERM_SUBTRACT,    RKRE_TERM_DIVIDE,
        RKRE_TERM_CEIL_DIV, RKRE_TERM_ALIGN,      RKRE_TERM_MIN,         RKRE_TERM_MAX,
        RKRE_TERM_MODULO,   RKRE_TERM_SHIFT_LEFT, RKRE_TERM_SHIFT_RIGHT, RKRE_TERM_AND,
    };
    for (size_t i = 0; i < RKRE_COUNT(ops); i++) {
        int rest = bank->cost - rkre_cost_operator(ops[i]);
        for (int cost = rest - 1; cost > 0; cost--)
            for (int left = operators - 1; left >= 0; left--)
                add_pairs(bank, ops[i], bank->spans[cost][left],
                          bank->spans[rest - cost][operators - 1 - left]);
    }
}

static void grow(rkre_bank *bank)
{
    bank->cost++;
    for (int operators = 0; operators <= MAX_OPERATORS; operators++) {
        span *made = &bank->spans[bank->cost][operators];
        made->first = (uint32_t)bank->count;
        if (operators == 0)
            add_leaves(bank);
        else if (operators < MAX_OPERATORS || bank->count < DEEP_ENTRIES)
            add_compounds(bank, operators);
        made->end = (uint32_t)bank->count;
    }
}

size_t rkre_bank_reach(rkre_bank *bank, size_t count, int cost)
{
    count = RKRE_MIN(count, (size_t)RKRE_BANK_MAX_ENTRIES);
    while (bank->count < count && bank->cost < RKRE_MIN(cost, (int)MAX_COST))
        grow(bank);
    if (cost <= 0)
        return 0;
    return RKRE_MIN(count, (size_t)bank->spans[RKRE_MIN(cost, bank->cost)][MAX_OPERATORS].end);
}

const rkre_entry *rkre_bank_entries(const rkre_bank *bank)
{
    return bank->entries;
}

static column *find_column(rkre_bank *bank, size_t row)
{
    column *oldest = bank->columns;
    for (column *c = bank->columns; c < bank->columns + RKRE_BANK_COLUMNS; c++) {
        if (c->count && c->row == row)
            return c;
        if (c->used < oldest->used)
            oldest = c;
    }
    oldest->row = row;
    oldest->count = 0;
    return oldest;
}

static int64_t leaf_value(const rkre_bank *bank, const rkre_entry *entry, size_t row)
{
    return entry->op == RKRE_TERM_NUMBER ? entry->a : bank->table->variables[entry->a].values[row];
}

const int64_t *rkre_bank_column(rkre_bank *bank, size_t row, size_t count)
{
    column *c = find_column(bank, row);
    int64_t *values = c->values;
    for (size_t i = c->count; i < count; i++) {
        const rkre_entry *entry = &bank->entries[i];
        values[i] = entry->operators
                        ? rkre_operator_apply(entry->op, values[entry->a], values[entry->b])
                        : leaf_value(bank, entry, row);
    }
    c->count = RKRE_MAX(c->count, count);
    c->used = ++bank->clock;
    return values;
}

int64_t rkre_bank_value(const rkre_bank *bank, size_t index, size_t row)
{
    const rkre_entry *entry = &bank->entries[index];
    if (!entry->operators)
        return leaf_value(bank, entry, row);
    return rkre_operator_apply(entry->op, rkre_bank_value(bank, entry->a, row),
                               rkre_bank_value(bank, entry->b, row));
}

static void append_entry(const rkre_bank *bank, size_t index, rkre_expr *expr)
{
    const rkre_entry *entry = &bank->entries[index];
    if (entry->operators) {
        append_entry(bank, entry->a, expr);
        append_entry(bank, entry->b, expr);
    }
    rkre_expr_push(expr, entry->op, entry->operators ? 0 : entry->a);
}

void rkre_bank_expr(const rkre_bank *bank, size_t entry, rkre_expr *expr)
{
    expr->count = 0;
    append_entry(bank, entry, expr);
}
