/* Variables and their values, and what a point is called. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <xxhash.h>

#include "core/util.h"
#include "probe/sweep/plan.h"

enum {
    DTYPE,
    LAYOUT,
    AC_LAYOUT,
    B_LAYOUT,
    CORE_MASK,
    M,
    K,
    N,
    MATMUL_VARIABLES
};

enum {
    AS_LAYOUT = -1,
    MAX_WORDS = 4096,
    MAX_SPANS = 1 << 16,
};

#define MAX_VALUE (INT64_C(1) << 40)

static const char *const matmul_names[MATMUL_VARIABLES] = {
    "dtype", "layout", "ac_layout", "b_layout", "core_mask", "m", "k", "n",
};
static const char *const layout_names[] = {"normal", "native"};

void rkre_sweep_plan_free(rkre_sweep_plan *plan)
{
    for (size_t i = 0; i < plan->variable_count; i++) {
        rkre_sweep_variable *variable = &plan->variables[i];
        for (size_t word = 0; word < variable->word_count; word++)
            free(variable->words[word]);
        free(variable->words);
        free(variable->spans);
    }
    free(plan->points);
    rkre_map_free(&plan->seen);
    *plan = (rkre_sweep_plan){0};
}

void rkre_sweep_for_matmul(rkre_sweep_plan *plan)
{
    for (size_t i = 0; i < MATMUL_VARIABLES; i++)
        rkre_sweep_declare(plan, matmul_names[i], NULL);
    plan->is_matmul = true;
}

bool rkre_sweep_default(const rkre_sweep_plan *plan, size_t variable, int64_t *value)
{
    static const int64_t defaults[] = {RKRE_FP16, 0, AS_LAYOUT, AS_LAYOUT, 0};
    if (!plan->is_matmul || variable >= RKRE_COUNT(defaults))
        return false;
    *value = defaults[variable];
    return true;
}

int rkre_sweep_find(const rkre_sweep_plan *plan, const char *name, size_t length)
{
    /* So that a capture's labels can serve as a point. */
    static const char *const as_labels[] = {[AC_LAYOUT] = "ac_native", [B_LAYOUT] = "b_native"};
    for (int i = AC_LAYOUT; plan->is_matmul && i <= B_LAYOUT; i++)
        if (strlen(as_labels[i]) == length && strncasecmp(as_labels[i], name, length) == 0)
            return i;
    for (size_t i = 0; i < plan->variable_count; i++) {
        const char *known = plan->variables[i].name;
        if (strlen(known) == length &&
            (plan->is_matmul ? strncasecmp : strncmp)(known, name, length) == 0)
            return (int)i;
    }
    return -1;
}

static bool is_identifier(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *name && !isdigit((unsigned char)*name);
}

int rkre_sweep_declare(rkre_sweep_plan *plan, const char *name, rkre_error *err)
{
    int index = rkre_sweep_find(plan, name, strlen(name));
    if (index >= 0)
        return index;
    if (plan->is_matmul)
        return rkre_fail(err, "a matmul has no variable '%.40s'", name);
    if (!is_identifier(name) || strlen(name) >= sizeof plan->variables->name)
        return rkre_fail(err, "'%.40s' is no name for a variable", name);
    if (plan->point_count)
        return rkre_fail(err, "the points before this one lack '%s'", name);
    if (plan->variable_count == RKRE_SWEEP_MAX_VARIABLES)
        return rkre_fail(err, "a sweep has at most %d variables", RKRE_SWEEP_MAX_VARIABLES);
    memcpy(plan->variables[plan->variable_count].name, name, strlen(name) + 1);
    return (int)plan->variable_count++;
}

/* These hold the numbers that a GEMM's labels have, in a sweep of a command too. */
static bool is_dtype(const rkre_sweep_variable *variable)
{
    return strcmp(variable->name, matmul_names[DTYPE]) == 0;
}

static bool is_layout(const rkre_sweep_variable *variable)
{
    for (size_t i = LAYOUT; i <= B_LAYOUT; i++)
        if (strcmp(variable->name, matmul_names[i]) == 0)
            return true;
    return false;
}

static int parse_dtype(const rkre_sweep_plan *plan, const char *text, int64_t *value,
                       rkre_error *err)
{
    rkre_dtype type;
    if (rkre_parse_int(text, value) && *value >= RKRE_INT8 && *value <= RKRE_TF32)
        type = (rkre_dtype)*value;
    else if (rkre_dtype_parse(text, &type, err) < 0)
        return -1;
    if (plan->is_matmul && type != RKRE_FP16 && type != RKRE_INT8 && type != RKRE_INT4)
        return rkre_fail(err, "the runtime multiplies fp16, int8 and int4, not %s", text);
    *value = type;
    return 0;
}

static int parse_layout(const char *text, int64_t *value, rkre_error *err)
{
    if (rkre_parse_int(text, value) && (*value == 0 || *value == 1))
        return 0;
    for (*value = 0; *value < (int64_t)RKRE_COUNT(layout_names); ++*value)
        if (strcasecmp(text, layout_names[*value]) == 0)
            return 0;
    return rkre_fail(err, "'%.40s' is not normal or native", text);
}

static int parse_word(rkre_sweep_variable *variable, const char *text, int64_t *value,
                      rkre_error *err)
{
    for (*value = 0; *value < (int64_t)variable->word_count; ++*value)
        if (strcmp(variable->words[*value], text) == 0)
            return 0;
    if (variable->word_count == MAX_WORDS)
        return rkre_fail(err, "a variable has at most %d words", MAX_WORDS);
    if (!RKRE_RESERVE(variable->words, variable->word_capacity, variable->word_count + 1) ||
        !(variable->words[variable->word_count] = strdup(text)))
        return rkre_fail_memory(err);
    variable->word_count++;
    return 0;
}

static int parse_number(const rkre_sweep_plan *plan, size_t variable, const char *text,
                        int64_t *value, rkre_error *err)
{
    int64_t min = -MAX_VALUE, max = MAX_VALUE;
    if (plan->is_matmul) {
        min = variable == CORE_MASK ? 0 : 1;
        max = variable == CORE_MASK ? UINT16_MAX : RKRE_MAX_SIDE;
    }
    if (!rkre_parse_int(text, value) || *value < min || *value > max)
        return rkre_fail(err, "'%.40s' is not an integer from %" PRId64 " to %" PRId64, text, min,
                         max);
    return 0;
}

/* A command's variable is of numbers or of words, whichever its first value is. */
static bool takes_number(const rkre_sweep_plan *plan, const rkre_sweep_variable *variable,
                         const char *text)
{
    if (is_dtype(variable) || is_layout(variable) || variable->word_count)
        return false;
    int64_t number;
    return plan->is_matmul || variable->has_numbers || rkre_parse_int(text, &number);
}

int rkre_sweep_parse_value(rkre_sweep_plan *plan, size_t index, const char *text, int64_t *value,
                           rkre_error *err)
{
    rkre_sweep_variable *variable = &plan->variables[index];
    if (!*text)
        return rkre_fail(err, "a value is missing");
    if (is_dtype(variable))
        return parse_dtype(plan, text, value, err);
    if (is_layout(variable))
        return parse_layout(text, value, err);
    if (!takes_number(plan, variable, text))
        return parse_word(variable, text, value, err);
    variable->has_numbers = true;
    return parse_number(plan, index, text, value, err);
}

static int add_span(rkre_sweep_variable *variable, rkre_sweep_span span, rkre_error *err)
{
    if (variable->span_count == MAX_SPANS)
        return rkre_fail(err, "a variable has at most %d values or ranges", MAX_SPANS);
    if (!RKRE_RESERVE(variable->spans, variable->span_capacity, variable->span_count + 1))
        return rkre_fail_memory(err);
    variable->spans[variable->span_count++] = span;
    variable->count += span.count;
    return 0;
}

static int add_range(rkre_sweep_variable *variable, int64_t first, int64_t last, const char *stride,
                     rkre_error *err)
{
    bool multiplies = *stride == 'x' || *stride == '*';
    int64_t step;
    if (last < first)
        return rkre_fail(err, "the range %" PRId64 "..%" PRId64 " is empty", first, last);
    if (!rkre_parse_int(stride + multiplies, &step) || step < 1 + multiplies || step > MAX_VALUE)
        return rkre_fail(err, "'%.40s' is no step, such as 32 or x2", stride);
    if (!multiplies)
        return add_span(variable, (rkre_sweep_span){first, step, (last - first) / step + 1}, err);
    if (first < 1)
        return rkre_fail(err, "a range that multiplies must start above 0");
    for (int64_t value = first;; value *= step) {
        if (add_span(variable, (rkre_sweep_span){value, 1, 1}, err) < 0)
            return -1;
        if (value > last / step)
            return 0;
    }
}

static int add_item(rkre_sweep_plan *plan, size_t index, char *item, rkre_error *err)
{
    rkre_sweep_variable *variable = &plan->variables[index];
    int64_t first, last;
    char *dots = strstr(item, "..");
    if (dots)
        *dots = '\0';
    if (dots && !takes_number(plan, variable, item)) {
        *dots = '.';
        dots = NULL;
    }
    if (rkre_sweep_parse_value(plan, index, item, &first, err) < 0)
        return -1;
    if (!dots)
        return add_span(variable, (rkre_sweep_span){first, 1, 1}, err);
    char *stride = dots + 2;
    if (parse_number(plan, index, strsep(&stride, ":"), &last, err) < 0)
        return -1;
    return add_range(variable, first, last, stride ? stride : "1", err);
}

int rkre_sweep_add_values(rkre_sweep_plan *plan, const char *name, const char *text,
                          rkre_error *err)
{
    int index = rkre_sweep_declare(plan, name, err);
    if (index < 0)
        return -1;
    char *copy = strdup(text), *rest = copy;
    int status = copy ? 0 : rkre_fail_memory(err);
    while (rest && status == 0)
        status = add_item(plan, (size_t)index, strsep(&rest, ","), err);
    free(copy);
    return status < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

int64_t rkre_sweep_value(const rkre_sweep_variable *variable, uint64_t index)
{
    const rkre_sweep_span *span = variable->spans;
    for (; index >= span->count; span++)
        index -= span->count;
    return span->first + (int64_t)index * span->step;
}

rkre_matmul_request rkre_point_matmul(const rkre_point *point)
{
    const int64_t *values = point->values;
    return (rkre_matmul_request){
        .m = (uint32_t)values[M],
        .k = (uint32_t)values[K],
        .n = (uint32_t)values[N],
        .dtype = (rkre_dtype)values[DTYPE],
        .ac_native = values[values[AC_LAYOUT] == AS_LAYOUT ? LAYOUT : AC_LAYOUT],
        .b_native = values[values[B_LAYOUT] == AS_LAYOUT ? LAYOUT : B_LAYOUT],
        .core_mask = (uint32_t)values[CORE_MASK],
    };
}

size_t rkre_point_labels(const rkre_sweep_plan *plan, const rkre_point *point,
                         rkre_label labels[RKRE_SWEEP_MAX_VARIABLES])
{
    if (plan->is_matmul) {
        rkre_matmul_request matmul = rkre_point_matmul(point);
        rkre_matmul_labels(&matmul, labels);
        return RKRE_MATMUL_LABELS;
    }
    for (size_t i = 0; i < plan->variable_count; i++) {
        snprintf(labels[i].name, sizeof labels[i].name, "%s", plan->variables[i].name);
        labels[i].value = point->values[i];
    }
    return plan->variable_count;
}

static const char *value_text(const rkre_sweep_variable *variable, int64_t value, char number[24])
{
    if (is_dtype(variable))
        return rkre_dtype_name((rkre_dtype)value);
    if (is_layout(variable))
        return layout_names[value == 1];
    if (variable->word_count)
        return variable->words[value];
    snprintf(number, 24, "%" PRId64, value);
    return number;
}

static void matmul_name(const rkre_point *point, char name[RKRE_SWEEP_NAME_SIZE])
{
    rkre_matmul_request matmul = rkre_point_matmul(point);
    bool mixed = matmul.ac_native != matmul.b_native;
    int length =
        snprintf(name, RKRE_SWEEP_NAME_SIZE, "%s-%s%s%s-%ux%ux%u", rkre_dtype_name(matmul.dtype),
                 layout_names[matmul.ac_native], mixed ? "-b" : "",
                 mixed ? layout_names[matmul.b_native] : "", matmul.m, matmul.k, matmul.n);
    if (matmul.core_mask)
        snprintf(name + length, RKRE_SWEEP_NAME_SIZE - (size_t)length, "-mask%u", matmul.core_mask);
}

/* What cannot stand in a file's name is replaced, and a hash then keeps names apart. */
static void command_name(const rkre_sweep_plan *plan, const rkre_point *point,
                         char name[RKRE_SWEEP_NAME_SIZE])
{
    enum {
        ROOM = RKRE_SWEEP_NAME_SIZE - sizeof "-0123456789abcdef"
    };
    char number[24];
    size_t length = 0;
    uint64_t hash = 0;
    bool faithful = true;
    for (size_t i = 0; i < plan->variable_count; i++) {
        const char *value = value_text(&plan->variables[i], point->values[i], number);
        const char *parts[] = {i ? "," : "", plan->variables[i].name, "=", value};
        hash = XXH3_64bits_withSeed(value, strlen(value), hash + i);
        for (size_t part = 0; part < RKRE_COUNT(parts); part++)
            for (const char *at = parts[part]; *at; at++) {
                bool plain =
                    parts[part] != value || isalnum((unsigned char)*at) || strchr("._+-", *at);
                faithful &= plain && length < ROOM;
                if (length < ROOM)
                    name[length++] = plain ? *at : '_';
            }
    }
    name[length] = '\0';
    if (!faithful)
        snprintf(name + length, RKRE_SWEEP_NAME_SIZE - length, "-%016" PRIx64, hash);
}

void rkre_point_name(const rkre_sweep_plan *plan, const rkre_point *point,
                     char name[RKRE_SWEEP_NAME_SIZE])
{
    if (plan->is_matmul)
        matmul_name(point, name);
    else
        command_name(plan, point, name);
}

uint64_t rkre_point_hash(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

void rkre_point_expand(const rkre_sweep_plan *plan, const rkre_point *point, const char *pattern,
                       rkre_text *text)
{
    char number[24];
    for (const char *at = pattern; *at; at++) {
        size_t length = *at == '{' ? strcspn(at + 1, "{}") : 0;
        int index = length && at[length + 1] == '}' ? rkre_sweep_find(plan, at + 1, length) : -1;
        if (index < 0) {
            rkre_text_add(text, at, 1);
            continue;
        }
        rkre_text_puts(text, value_text(&plan->variables[index], point->values[index], number));
        at += length + 1;
    }
}
