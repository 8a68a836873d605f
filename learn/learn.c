#include "learn/learn.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "dict/save.h"
#include "dict/store.h"
#include "learn/address.h"
#include "learn/regmap.h"
#include "learn/tiles.h"

enum {
    MAX_CELLS = 1 << 26, /* tasks times the fields that vary */
    MAX_NESTING = 8,     /* of named values */
    CURVE_FIT_COST = 80, /* about eight operators */
};

struct rkre_learner {
    const rkre_dict *dict;
    rkre_learn_options options;
    rkre_samples samples;

    rkre_formulas *formulas;
    rkre_frame frame;
    rkre_fitter fitter;
    json_t *registers;
    rkre_dict *complete; /* `registers`, loaded */
    rkre_fit *fits;
    rkre_learned *fields;
    size_t field_count, cells;
    /* Most fields are constant, and share a column of their value. */
    rkre_map constant_columns;
    int64_t **columns;
    size_t column_count, column_capacity;
};

rkre_learner *rkre_learner_create(const rkre_dict *dict, const rkre_learn_options *options,
                                  rkre_error *err)
{
    rkre_learner *learner = calloc(1, sizeof *learner);
    if (!learner) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    learner->dict = dict;
    if (options)
        learner->options = *options;
    return learner;
}

static void forget(rkre_learner *l)
{
    for (size_t i = 0; i < l->field_count; i++) {
        free(l->fits[i].rows.bits);
        free(l->fits[i].outliers.bits);
        free(l->fits[i].predicted);
        free(l->fields[i].formula);
        for (size_t r = 0; r < l->fields[i].rival_count; r++)
            free(l->fields[i].rivals[r]);
    }
    for (size_t i = 0; i < l->column_count; i++)
        free(l->columns[i]);
    free(l->columns);
    free(l->fits);
    free(l->fields);
    rkre_map_free(&l->constant_columns);
    rkre_solver_free(l->fitter.solver);
    rkre_frame_free(&l->frame);
    rkre_formulas_free(l->formulas);
    json_decref(l->registers);
    rkre_dict_free(l->complete);
    *l = (rkre_learner){.dict = l->dict, .options = l->options, .samples = l->samples};
}

void rkre_learner_free(rkre_learner *learner)
{
    if (!learner)
        return;
    forget(learner);
    rkre_samples_free(&learner->samples);
    free(learner);
}

static int add(rkre_learner *learner, rkre_reader *reader, bool held_back, rkre_error *err)
{
    if (learner->frame.samples)
        forget(learner);
    const rkre_soc *soc = rkre_reader_header(reader)->soc, *own = rkre_dict_soc(learner->dict);
    if (soc && !rkre_soc_same(soc, own))
        return rkre_fail(err, "%s: is of the %s, and the others are of the %s; learn one at a time",
                         rkre_reader_name(reader), soc->title, own->title);
    const rkre_signature *signature = learner->options.signature;
    if (signature && signature->label)
        return rkre_samples_add_layers(&learner->samples, signature, learner->dict, reader,
                                       held_back, err);
    return rkre_samples_add(&learner->samples, learner->dict, reader, err);
}

int rkre_learner_add(rkre_learner *learner, rkre_reader *reader, rkre_error *err)
{
    return add(learner, reader, false, err);
}

int rkre_learner_hold_back(rkre_learner *learner, rkre_reader *reader, rkre_error *err)
{
    return add(learner, reader, true, err);
}

static int map_registers(rkre_learner *l, rkre_error *err)
{
    const rkre_soc *soc = rkre_dict_soc(l->dict);
    rkre_dict_file file;
    if (l->options.like)
        file.json =
            json_pack("{si ss s[]}", "format", RKRE_DICT_VERSION, "soc", soc->name, "registers");
    else if (rkre_dict_file_load(soc, rkre_dict_folder(l->dict), "registers.json", &file, err) <= 0)
        return -1;
    if (!(l->registers = file.json))
        return rkre_fail_memory(err);
    if (rkre_regmap_complete(l->registers, l->options.like, &l->frame, l->fitter.solver, err) < 0)
        return -1;
    rkre_text text = {0};
    rkre_dict_format(l->registers, &text);
    if (text.failed)
        rkre_error_set(err, "out of memory");
    else
        l->complete = rkre_dict_parse(soc, "the proposed registers", text.bytes, text.length, err);
    rkre_text_free(&text);
    return l->complete ? 0 : -1;
}

/* A copy of `values` that lasts as long as the results. */
static const int64_t *keep_column(rkre_learner *l, const int64_t *values, rkre_error *err)
{
    size_t count = l->frame.table.row_count, same = 1;
    while (same < count && values[same] == values[0])
        same++;
    const uint64_t *known = rkre_map_get(&l->constant_columns, (uint64_t)values[0]);
    if (same == count && known)
        return l->columns[*known];
    if ((l->cells += count) > MAX_CELLS) {
        rkre_error_set(err, "%zu tasks are too many for this many fields", count);
        return NULL;
    }
    int64_t **column = RKRE_PUSH(l->columns, l->column_count, l->column_capacity);
    if (!column || !(*column = malloc(count * sizeof **column)) ||
        (same == count &&
         !rkre_map_put(&l->constant_columns, (uint64_t)values[0], l->column_count - 1))) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    return memcpy(*column, values, count * sizeof **column);
}

static void read_field(const rkre_learner *l, const rkre_track *track, const rkre_learned *learned,
                       int64_t *values)
{
    const rkre_field *field = learned->field;
    memset(values, 0, l->frame.table.row_count * sizeof *values);
    RKRE_EACH_ROW (row, learned->fit->rows) {
        uint32_t value = rkre_frame_value(&l->frame, track, row);
        const rkre_place *place =
            learned->buffer
                ? rkre_samples_place(&l->samples, l->frame.task_of[row], learned->buffer)
                : NULL;
        /* Addresses wrap at 32 bits, and one may lie before its buffer. */
        values[row] = place ? (int32_t)((value & field->mask) - (uint32_t)place->address)
                            : rkre_field_stored(field, value);
    }
}

/* Turns the values into signed ones, and says whether they lie much closer together so. */
static bool looks_signed(const rkre_field *field, rkre_rows rows, int64_t *values)
{
    int64_t half = INT64_C(1) << (field->width - 1), below = -1, above = 2 * half;
    RKRE_EACH_ROW (row, rows) {
        if (values[row] < half) {
            below = RKRE_MAX(below, values[row]);
        } else {
            above = RKRE_MIN(above, values[row]);
            values[row] -= 2 * half;
        }
    }
    return field->width >= 6 && above < 2 * half && above - below > half / 2 + half / 4;
}

static bool is_known(const rkre_learner *l, const rkre_field *field)
{
    const rkre_register *reg = rkre_dict_at(l->dict, field->offset);
    return !l->options.like && reg && reg->known_mask & field->mask;
}

/* The operand of a layer that the field points into, or NULL. */
static const char *operand_of(const rkre_signature *signature, const rkre_field *field)
{
    for (const rkre_reading *address = signature->addresses; address->field; address++)
        if (strcmp(address->field, field->full_name) == 0)
            return address->gives;
    return NULL;
}

static int add_field(rkre_learner *l, const rkre_track *track, const rkre_field *field,
                     int64_t *scratch, rkre_error *err)
{
    const char *operand = l->samples.network_count ? operand_of(l->options.signature, field) : NULL;
    if (l->samples.network_count && field->kind == RKRE_FIELD_ADDRESS && !operand)
        return 0;
    rkre_fit *fit = &l->fits[l->field_count];
    rkre_learned *learned = &l->fields[l->field_count++];
    *learned = (rkre_learned){field, .proposed = !is_known(l, field), .fit = fit};
    if (l->frame.tiled)
        learned->defines = rkre_tile_read_from(l->options.signature, field->full_name);
    if (!(fit->rows = rkre_rows_create(l->frame.table.row_count)).bits)
        return rkre_fail_memory(err);
    rkre_frame_rows_of(&l->frame, track, fit->rows);
    if (operand)
        learned->buffer = operand;
    else if (field->kind == RKRE_FIELD_ADDRESS)
        learned->buffer = rkre_address_target_find(&l->frame, track, field->mask, fit->rows).buffer;
    else
        fit->name = field->full_name;
    read_field(l, track, learned, scratch);
    if (!(fit->values = keep_column(l, scratch, err)))
        return -1;
    if (fit->name && field->kind != RKRE_FIELD_SIGNED && track->values &&
        looks_signed(field, fit->rows, scratch) && !(fit->as_signed = keep_column(l, scratch, err)))
        return -1;
    return 0;
}

static int add_fields(rkre_learner *l, rkre_error *err)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(l->complete, &count);
    l->fits = calloc(count + 1, sizeof *l->fits);
    l->fields = calloc(count + 1, sizeof *l->fields);
    int64_t *scratch = calloc(l->frame.table.row_count, sizeof *scratch);
    int status = l->fits && l->fields && scratch ? 0 : rkre_fail_memory(err);
    for (size_t i = 0; i < count && status == 0; i++) {
        const rkre_track *track = rkre_samples_track(&l->samples, fields[i].offset);
        if (track && track->in_body)
            status = add_field(l, track, &fields[i], scratch, err);
    }
    free(scratch);
    return status;
}

/* What is printed is what others will parse, so the text itself is checked against the samples. */
static int check_text(const rkre_learner *l, const rkre_fit *fit, const char *text, rkre_error *err)
{
    rkre_formula *formula = rkre_formula_parse(text, err);
    if (!formula)
        return -1;
    const int64_t *columns[RKRE_MAX_VARIABLES], *target = rkre_fit_target(fit);
    for (size_t i = 0; i < formula->name_count; i++)
        columns[i] =
            l->frame.table.variables[rkre_frame_variable(&l->frame, formula->names[i])].values;
    bool right = true;
    RKRE_EACH_ROW (row, fit->rows) {
        int64_t values[RKRE_MAX_VARIABLES];
        for (size_t i = 0; i < formula->name_count; i++)
            values[i] = columns[i][row];
        right = right &&
                (rkre_formula_eval(formula, values) == target[row] || rkre_fit_misses(fit, row));
    }
    rkre_formula_free(formula);
    return right ? 0 : rkre_fail(err, "%s does not fit as written; please report this", text);
}

static int write_formula(const rkre_learner *l, const rkre_fit *fit, const rkre_expr *expr,
                         char **out, rkre_error *err)
{
    rkre_text text = {0};
    rkre_expr_print(expr, &l->frame.table, &text);
    *out = text.bytes;
    return text.failed ? rkre_fail_memory(err) : check_text(l, fit, text.bytes, err);
}

/* A long formula with several constants that are not round has been bent to its samples. */
static bool is_curve_fit(const rkre_expr *expr, const rkre_table *table)
{
    size_t odd = 0;
    for (size_t i = 0; i < expr->count; i++) {
        uint64_t size = expr->ops[i] == RKRE_TERM_NUMBER ? rkre_distance(expr->values[i], 0) : 0;
        odd += size & (size - 1) && size & (size + 1);
    }
    return odd >= 2 && rkre_expr_cost(expr, table) > CURVE_FIT_COST;
}

static int write_results(const rkre_learner *l, rkre_learned *learned, rkre_error *err)
{
    const rkre_fit *fit = learned->fit;
    if (fit->state != RKRE_FIT_SOLVED && fit->state != RKRE_FIT_CONSTANT)
        return 0;
    learned->variables = rkre_expr_variables(&fit->answer.best);
    for (size_t v = l->frame.table.variable_count; v-- > l->frame.own_count;)
        if (learned->variables >> v & 1)
            learned->variables |= rkre_expr_variables(l->fitter.definitions[v]);
    learned->variables &= l->frame.useful;
    learned->is_curve_fit = is_curve_fit(&fit->answer.best, &l->frame.table);
    int status = write_formula(l, fit, &fit->answer.best, &learned->formula, err);
    for (size_t i = 0; i < fit->answer.rival_count && status == 0; i++)
        status = write_formula(l, fit, &fit->answer.rivals[i],
                               &learned->rivals[learned->rival_count++], err);
    return status < 0 ? rkre_fail_in(err, "%s", learned->field->full_name) : 0;
}

static int64_t evaluate(const rkre_learner *l, const rkre_formula *formula, size_t row, int depth);

/* Variables that the samples lack are 0, as they are in the vendor's plain case. */
static int64_t value_of(const rkre_learner *l, const char *name, size_t row, int depth)
{
    int variable = rkre_frame_variable(&l->frame, name);
    if (variable >= 0)
        return l->frame.table.variables[variable].values[row];
    const rkre_formula_entry *value = rkre_formulas_value(l->formulas, name);
    if (value)
        return evaluate(l, value->formula, row, depth + 1);
    for (size_t i = 0; i < l->field_count && strchr(name, '.'); i++)
        if (strcmp(l->fields[i].field->full_name, name) == 0)
            return l->fits[i].values[row];
    return 0;
}

static int64_t evaluate(const rkre_learner *l, const rkre_formula *formula, size_t row, int depth)
{
    int64_t values[RKRE_MAX_VARIABLES];
    if (depth > MAX_NESTING || formula->name_count > RKRE_MAX_VARIABLES)
        return RKRE_UNDEFINED;
    for (size_t i = 0; i < formula->name_count; i++)
        if ((values[i] = value_of(l, formula->names[i], row, depth)) == RKRE_UNDEFINED)
            return RKRE_UNDEFINED;
    return rkre_formula_eval(formula, values);
}

static int prefer_general(const rkre_learner *l, rkre_learned *learned, rkre_error *err)
{
    const char *text = l->formulas && learned->is_curve_fit
                           ? rkre_formulas_written(l->formulas, learned->field)
                           : NULL;
    if (!text)
        return 0;
    rkre_formula *formula = rkre_formula_parse(text, err);
    if (!formula)
        return -1;
    learned->is_general = true;
    RKRE_EACH_ROW (row, learned->fit->rows)
        learned->is_general &= evaluate(l, formula, row, 0) == rkre_fit_target(learned->fit)[row];
    rkre_formula_free(formula);
    if (!learned->is_general)
        return 0;
    learned->is_curve_fit = false;
    free(learned->formula);
    return (learned->formula = strdup(text)) ? 0 : rkre_fail_memory(err);
}

int rkre_learner_solve(rkre_learner *l, rkre_error *err)
{
    forget(l);
    const rkre_signature *signature = l->options.signature;
    bool of_layers = signature && signature->label;
    if (!l->samples.task_count && of_layers)
        return rkre_fail(err, "the models hold no %s to learn from", signature->title);
    if (!l->samples.task_count)
        return rkre_fail(err, "the captures hold no task to learn from");
    if (signature && !l->options.like &&
        rkre_formulas_load(l->dict, signature->name, &l->formulas, err) < 0)
        return -1;
    const rkre_dict *naming = l->options.like ? l->options.like : l->dict;
    if (rkre_frame_build(&l->frame, &l->samples, signature, naming, l->formulas,
                         l->options.ignored_labels, err) < 0)
        return -1;
    l->fitter = (rkre_fitter){&l->frame, rkre_solver_create(&l->frame.table, l->frame.useful),
                              l->options.progress, .context = l->options.context};
    if (!l->fitter.solver)
        return rkre_fail_memory(err);
    if (map_registers(l, err) < 0 || add_fields(l, err) < 0 ||
        rkre_fit_all(&l->fitter, l->fits, l->field_count, err) < 0)
        return -1;
    rkre_solver_free(l->fitter.solver);
    l->fitter.solver = NULL;
    for (size_t i = 0; i < l->field_count; i++)
        if (write_results(l, &l->fields[i], err) < 0 || prefer_general(l, &l->fields[i], err) < 0)
            return -1;
    return 0;
}

const rkre_learned *rkre_learner_fields(const rkre_learner *learner, size_t *count)
{
    *count = learner->field_count;
    return learner->fields;
}

const rkre_frame *rkre_learner_frame(const rkre_learner *learner)
{
    return &learner->frame;
}

const rkre_formulas *rkre_learner_formulas(const rkre_learner *learner)
{
    return learner->formulas;
}

const json_t *rkre_learner_registers(const rkre_learner *learner)
{
    return learner->registers;
}

static void set_variable(const rkre_frame *frame, int64_t *point, const char *name, int64_t value)
{
    int index = rkre_frame_variable(frame, name);
    if (index >= 0)
        point[index] = value;
}

static void imagine_task(const rkre_learner *l, const rkre_label *labels, size_t count,
                         int64_t *point)
{
    const rkre_frame *frame = &l->frame;
    /* The least of each position and origin is that of a lone task. */
    for (size_t v = 0; v < frame->own_count; v++)
        point[v] = frame->table.variables[v].min;
    for (size_t i = 0; i < count; i++) {
        set_variable(frame, point, labels[i].name, labels[i].value);
        for (size_t t = 0; frame->tiled && frame->signature->observed[t].name; t++) {
            const rkre_tile_variable *tile = &frame->signature->observed[t];
            if (tile->whole && strcmp(labels[i].name, tile->whole) == 0)
                set_variable(frame, point, tile->name, labels[i].value);
        }
    }
    for (size_t v = frame->own_count; v < frame->table.variable_count; v++)
        point[v] = rkre_expr_at(l->fitter.definitions[v], point);
}

size_t rkre_learner_doubt(const rkre_learner *learner, const rkre_label *labels, size_t count)
{
    int64_t point[RKRE_MAX_VARIABLES] = {0};
    imagine_task(learner, labels, count, point);
    size_t doubt = 0;
    for (size_t i = 0; i < learner->field_count; i++) {
        const rkre_answer *answer = &learner->fits[i].answer;
        bool split = false;
        for (size_t r = 0; r < learner->fields[i].rival_count; r++)
            split |= rkre_expr_at(&answer->rivals[r], point) != rkre_expr_at(&answer->best, point);
        doubt += split;
    }
    return doubt;
}
