#include "core/soc.h"

#include <fnmatch.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/assets.h"
#include "core/file.h"
#include "core/json.h"
#include "core/util.h"
#include "core/word.h"

enum {
    SOC_VERSION = 1,
    MAX_ALIASES = 15,
    MAX_FILE_BYTES = 1 << 20,
};

/* The chip itself, then a copy for each alias. */
typedef struct chip {
    rkre_soc parts[1 + MAX_ALIASES];
    size_t part_count;
    int rank;
} chip;

static chip *_Atomic chips[RKRE_MAX_SOCS + 1];
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static bool is_name(const char *text, size_t length)
{
    return length && length < 16 && strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_") == length;
}

static int read_traits(rkre_soc *soc, const json_t *list, rkre_error *err)
{
    static const char *const names[] = {
#define TRAIT(constant, name) name,
#include "core/traits.inc"
    };
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        size_t trait = 0;
        while (name && trait < RKRE_TRAIT_COUNT && strcmp(name, names[trait]) != 0)
            trait++;
        if (!name || trait == RKRE_TRAIT_COUNT)
            return rkre_fail(err, "traits: \"%.40s\" is not a trait", name ? name : "");
        soc->traits |= 1ULL << trait;
    }
    return 0;
}

/* An integer or a "0x…" string. A member that may be 0 may be absent. */
static int read_number(const json_t *json, const char *what, int64_t min, int64_t max,
                       uint32_t *out, rkre_error *err)
{
    int64_t value = json_integer_value(json);
    bool is_number = !json || json_is_integer(json) ||
                     (json_is_string(json) && rkre_parse_int(json_string_value(json), &value));
    if (!is_number || value < min || value > max)
        return rkre_fail(err, "\"%s\" must be an integer from %lld to %lld", what, (long long)min,
                         (long long)max);
    *out = (uint32_t)value;
    return 0;
}

static int read_limits(rkre_soc *soc, const json_t *addresses, rkre_error *err)
{
#define LIMIT(member, min, max)                                                                    \
    (read_number(json_object_get(soc->json, #member), #member, min, max, &soc->member, err) < 0)
    if (LIMIT(hw_version, 0, UINT32_MAX) || LIMIT(cores, 1, RKRE_MAX_CORES) ||
        LIMIT(rocket_cores, 0, soc->cores) || LIMIT(amount_scale, 1, 2) ||
        LIMIT(max_tasks_per_kick, 1, 65535) || LIMIT(atom_bytes, 8, 16) ||
        LIMIT(cbuf_banks, 2, 64) || LIMIT(cbuf_bank_bytes, 1024, 1 << 20) ||
        LIMIT(feature_entries, 0, 1 << 20) || LIMIT(core_banks, 0, soc->cbuf_banks) ||
        LIMIT(least_data_banks, 0, 63) || LIMIT(task_kernels, 0, 8192) ||
        LIMIT(task_weight_bytes, 0, UINT32_MAX))
        return -1;
    soc->core_banks = soc->core_banks ? soc->core_banks : soc->cbuf_banks;
    soc->least_data_banks = soc->least_data_banks ? soc->least_data_banks : 1;
    if (soc->least_data_banks >= soc->core_banks)
        return rkre_fail(
            err, "\"core_banks\" must leave a bank for weights beside \"least_data_banks\"");
    if (soc->atom_bytes % 8)
        return rkre_fail(err, "\"atom_bytes\" must be 8 or 16");
    soc->rocket_cores = soc->rocket_cores ? soc->rocket_cores : soc->cores;
    for (size_t core = 0; core < soc->cores; core++)
        if (read_number(json_array_get(addresses, core), "core_addresses", 1, UINT32_MAX,
                        &soc->core_addresses[core], err) < 0)
            return -1;
    return 0;
}

static int read_aliases(chip *c, const json_t *aliases, rkre_error *err)
{
    if (json_array_size(aliases) > MAX_ALIASES)
        return rkre_fail(err, "more than %d aliases", MAX_ALIASES);
    for (c->part_count = 1; c->part_count <= json_array_size(aliases); c->part_count++) {
        rkre_soc *alias = &c->parts[c->part_count];
        json_t *cores = NULL;
        json_error_t problem;
        *alias = c->parts[0];
        if (json_unpack_ex(json_array_get(aliases, c->part_count - 1), &problem, 0, "{ss s?s s?o}",
                           "name", &alias->part, "title", &alias->title, "cores", &cores) < 0)
            return rkre_fail(err, "aliases: %s", problem.text);
        if (cores && read_number(cores, "cores", 1, alias->cores, &alias->cores, err) < 0)
            return rkre_fail_in(err, "aliases");
        alias->rocket_cores = RKRE_MIN(alias->rocket_cores, alias->cores);
    }
    return 0;
}

static int read_chip(chip *c, const char *text, size_t length, rkre_error *err)
{
    rkre_soc *soc = c->parts;
    json_error_t problem;
    json_t *addresses, *traits, *aliases = NULL, *hazards = NULL;
    if (!(soc->json = rkre_json_parse(text, length, err)))
        return -1;
    if (rkre_json_integer(soc->json, "format") != SOC_VERSION)
        return rkre_fail(err, "this rkre reads only \"format\": %d", SOC_VERSION);
    if (json_unpack_ex(soc->json, &problem, 0, "{ss ss ss s?i so so s?o s?o}", "soc", &soc->name,
                       "title", &soc->title, "family", &soc->family, "rank", &c->rank,
                       "core_addresses", &addresses, "traits", &traits, "aliases", &aliases,
                       "hazards", &hazards) < 0)
        return rkre_fail(err, "%s", problem.text);
    if (!json_is_array(traits) || (aliases && !json_is_array(aliases)) ||
        (hazards && !json_is_array(hazards)))
        return rkre_fail(err, "\"traits\", \"aliases\" and \"hazards\" must be arrays");
    if (!is_name(soc->name, strlen(soc->name)))
        return rkre_fail(err, "\"soc\" must be 1 to 15 small letters, digits and _");
    soc->part = soc->name;
    if (read_limits(soc, addresses, err) < 0 || read_traits(soc, traits, err) < 0)
        return -1;
    return read_aliases(c, aliases, err);
}

static void chip_free(chip *c)
{
    if (c)
        json_decref(c->parts->json);
    free(c);
}

/* A chip that is replaced stays allocated, since callers may still hold it. */
static int enter(chip *c, size_t id, rkre_error *err)
{
    if (id >= RKRE_MAX_SOCS)
        return rkre_fail(err, "more than %d chips", RKRE_MAX_SOCS);
    for (size_t i = 0; i < c->part_count; i++)
        c->parts[i].id = id;
    chips[id] = c;
    return 0;
}

static void add_built_in(void)
{
    for (const rkre_asset_entry *file = rkre_assets; file->path; file++) {
        chip *c = fnmatch("dict/*/soc.json", file->path, 0) == 0 ? calloc(1, sizeof *c) : NULL;
        if (c && (read_chip(c, file->bytes, file->size, NULL) < 0 || enter(c, c->rank, NULL) < 0))
            chip_free(c);
    }
}

const rkre_soc *rkre_soc_at(size_t id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_built_in);
    const chip *c = chips[RKRE_MIN(id, RKRE_MAX_SOCS)];
    return c ? c->parts : NULL;
}

const rkre_soc *rkre_soc_default(void)
{
    return rkre_soc_at(0);
}

/* `name` is that of the file's folder, where that must be the chip's. */
static int add_file(const char *path, const char *name, size_t length, rkre_error *err)
{
    rkre_text text = {0};
    if (rkre_file_read(path, MAX_FILE_BYTES, &text, err) < 0) {
        rkre_text_free(&text);
        return -1;
    }
    chip *c = calloc(1, sizeof *c);
    int result =
        c ? read_chip(c, rkre_text_string(&text), text.length, err) : rkre_fail_memory(err);
    rkre_text_free(&text);
    if (result == 0 && name &&
        (strncmp(name, c->parts->name, length) != 0 || c->parts->name[length]))
        result = rkre_fail(err, "\"soc\" is %s, but a chip has its folder's name", c->parts->name);
    size_t id = 0;
    const rkre_soc *old = NULL;
    while (result == 0 && (old = rkre_soc_at(id)) && strcmp(old->name, c->parts->name) != 0)
        id++;
    bool is_new = result == 0 && !(old && json_equal(old->json, c->parts->json));
    if (!is_new || (result = enter(c, id, err)) < 0)
        chip_free(c);
    return result < 0 ? rkre_fail_in(err, "%s", path) : 0;
}

int rkre_soc_add_folder(const char *folder, rkre_error *err)
{
    rkre_text pattern = {0};
    for (const char *c = folder; *c; c++)
        rkre_text_printf(&pattern, *c == '/' ? "%c" : "\\%c", *c);
    rkre_text_puts(&pattern, "/{,*/}soc.json");
    glob_t found = {0};
    int result = pattern.failed ? rkre_fail_memory(err) : 0;
    bool any = result == 0 && glob(pattern.bytes, GLOB_BRACE, NULL, &found) == 0;
    pthread_mutex_lock(&adding);
    for (size_t i = 0; any && i < found.gl_pathc && result == 0; i++) {
        const char *path = found.gl_pathv[i], *name = path + strlen(folder);
        name += strspn(name, "/");
        size_t length = strcspn(name, "/");
        /* A folder such as rk3588.old is no chip. */
        if (!name[length] || is_name(name, length))
            result = add_file(path, name[length] ? name : NULL, length, err);
    }
    pthread_mutex_unlock(&adding);
    globfree(&found);
    rkre_text_free(&pattern);
    return result;
}

const rkre_soc *rkre_soc_by_name(const char *name, rkre_error *err)
{
    const rkre_soc *soc;
    for (size_t id = 0; (soc = rkre_soc_at(id)); id++)
        if (strcasecmp(name, soc->name) == 0)
            return soc;
    rkre_text names = {0};
    for (size_t id = 0; !soc && rkre_soc_at(id); id++) {
        const chip *c = chips[id];
        for (size_t i = 1; i < c->part_count; i++)
            if (strcasecmp(name, c->parts[i].part) == 0)
                soc = c->parts[i].cores == c->parts->cores ? c->parts : &c->parts[i];
        rkre_text_printf(&names, "%s%s", !id ? "" : chips[id + 1] ? ", " : " or ", c->parts->name);
    }
    if (!soc)
        rkre_error_set(err, "unknown SoC '%.40s': choose %s", name, rkre_text_string(&names));
    rkre_text_free(&names);
    return soc;
}

const rkre_soc *rkre_soc_by_hw_version(uint32_t hw_version)
{
    const rkre_soc *soc;
    for (size_t id = 0; (soc = rkre_soc_at(id)) && soc->hw_version != hw_version;)
        id++;
    return soc;
}

const rkre_soc *rkre_soc_by_family(const char *family)
{
    const rkre_soc *soc;
    for (size_t id = 0; (soc = rkre_soc_at(id)) && strcmp(soc->family, family) != 0;)
        id++;
    return soc;
}

bool rkre_soc_has_hazard(const rkre_soc *soc, const char *rule)
{
    const json_t *hazards = json_object_get(soc->json, "hazards");
    for (size_t i = 0; i < json_array_size(hazards); i++) {
        const char *name = json_string_value(json_array_get(hazards, i));
        if (name && strcmp(name, rule) == 0)
            return true;
    }
    return false;
}

uint32_t rkre_soc_amount(const rkre_soc *soc, uint32_t words)
{
    return (uint32_t)rkre_ceil_div((uint64_t)words + RKRE_TRAILER_WORDS, soc->amount_scale) - 1;
}
