/* The deny-list: changes that are not tried, because a user said so or they took a board down. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/digits.h"
#include "core/lines.h"
#include "fuzz/fields/fuzzer.h"

#define KIND "deny-list"

/* "", "[3]" or "[3:0]" after an offset. */
static bool parse_bits(const char *text, uint32_t *mask)
{
    uint64_t high = 0;
    *mask = UINT32_MAX;
    if (*text != '[')
        return !*text;
    const char *end = rkre_digits(text + 1, 10, &high);
    uint64_t low = high;
    if (end && *end == ':')
        end = rkre_digits(end + 1, 10, &low);
    if (!end || strcmp(end, "]") != 0 || high > 31 || low > high)
        return false;
    *mask = (uint32_t)((2ULL << high) - (1ULL << low));
    return true;
}

int rkre_fuzz_parse_target(const rkre_dict *dict, const char *name, rkre_target *target,
                           rkre_error *err)
{
    uint64_t offset;
    const char *end = rkre_digits(name, 16, &offset);
    if (end && strncmp(name, "0x", 2) == 0 && offset <= UINT16_MAX && *end != '.') {
        target->offset = (uint16_t)offset;
        return parse_bits(end, &target->mask)
                   ? 0
                   : rkre_fail(err, "\"%s\": expected 0xOFFSET or 0xOFFSET[HIGH:LOW]", name);
    }
    const rkre_field *field = rkre_dict_field(dict, name, err);
    const rkre_register *reg = rkre_dict_register(dict, name, NULL);
    /* A field's own name can also be the end of some register's. */
    if (field && field->reg != reg)
        reg = NULL;
    if (!reg && !field)
        return -1;
    target->offset = reg ? reg->offset : field->offset;
    target->mask = reg ? UINT32_MAX : field->mask;
    return 0;
}

static bool add_denial(rkre_fuzzer *fuzzer, fuzz_denial denial)
{
    fuzz_denial *added = RKRE_PUSH(fuzzer->denials, fuzzer->denial_count, fuzzer->denial_capacity);
    if (added)
        *added = denial;
    return added;
}

/* "TARGET" or "TARGET = VALUE", and an optional comment. */
static int parse_denial(void *context, char *line, rkre_error *err)
{
    rkre_fuzzer *fuzzer = context;
    char *rest;
    line[strcspn(line, "#")] = '\0';
    const char *name = strtok_r(line, " =", &rest);
    const char *number = name ? strtok_r(NULL, " =", &rest) : NULL;
    rkre_target target = {0};
    int64_t value = 0;
    if (!name)
        return 0;
    if (rkre_fuzz_parse_target(fuzzer->dict, name, &target, err) < 0)
        return -1;
    if (number && (!rkre_parse_int(number, &value) || strtok_r(NULL, " ", &rest)))
        return rkre_fail(err, "expected one number after %s", name);
    fuzz_denial denial = {target.offset, target.mask,
                          (uint32_t)value << fuzz_low_bit(&target) & target.mask, !number};
    return add_denial(fuzzer, denial) ? 0 : rkre_fail_memory(err);
}

int rkre_fuzz_load_denials(rkre_fuzzer *fuzzer, rkre_error *err)
{
    const char *path = fuzzer->options.deny_list;
    if (!path || (access(path, F_OK) != 0 && errno == ENOENT))
        return 0;
    return rkre_list_read(path, KIND, parse_denial, fuzzer, err);
}

static bool forbids(const fuzz_denial *denial, const rkre_target *target, uint32_t value)
{
    uint32_t changed = (value ^ target->original) & denial->mask;
    if (denial->offset != target->offset || !changed)
        return false;
    return denial->any_value || (denial->mask == target->mask && denial->value == value);
}

bool rkre_fuzz_is_denied(const rkre_fuzzer *fuzzer, const rkre_trial *trial)
{
    for (size_t i = 0; i < fuzzer->denial_count; i++)
        for (uint32_t j = 0; j < trial->count; j++)
            if (forbids(&fuzzer->denials[i], &fuzzer->targets[trial->target[j]], trial->value[j]))
                return true;
    return false;
}

static int append_denial(const char *path, const rkre_target *target, const fuzz_denial *denial,
                         rkre_error *err)
{
    FILE *file = fopen(path, "ae");
    if (!file)
        return rkre_fail_errno(err, "%s: cannot open", path);
    if (ftell(file) == 0)
        fprintf(file, RKRE_LIST_HEADER, KIND);
    /* The list may have been edited, and left without its last line ending. */
    fprintf(file, "\n0x%04x[%d:%u]", target->offset, 31 - __builtin_clz(target->mask),
            fuzz_low_bit(target));
    if (!denial->any_value)
        fprintf(file, " = 0x%x", denial->value >> fuzz_low_bit(target));
    fprintf(file, " # %s took the device down\n",
            target->field ? target->field->full_name : "this");
    bool written = fflush(file) == 0 && (fsync(fileno(file)) == 0 || errno == EINVAL);
    return fclose(file) == 0 && written ? 0 : rkre_fail_errno(err, "%s: cannot write", path);
}

/* One death may be chance, so it costs that value alone. A second one costs the whole field. */
int rkre_fuzz_deny(rkre_fuzzer *fuzzer, const rkre_trial *trial, rkre_error *err)
{
    for (uint32_t i = 0; i < trial->count; i++) {
        const rkre_target *target = &fuzzer->targets[trial->target[i]];
        fuzz_denial denial = {target->offset, target->mask, trial->value[i], false};
        bool known = false;
        for (size_t j = 0; j < fuzzer->denial_count; j++) {
            const fuzz_denial *old = &fuzzer->denials[j];
            known |= forbids(old, target, trial->value[i]);
            denial.any_value |= old->offset == target->offset && old->mask == target->mask;
        }
        if (known)
            continue;
        if (!add_denial(fuzzer, denial))
            return rkre_fail_memory(err);
        if (fuzzer->options.deny_list &&
            append_denial(fuzzer->options.deny_list, target, &denial, err) < 0)
            return -1;
    }
    return 0;
}
