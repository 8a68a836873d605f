#include "formats/open.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"
#include "formats/import/import.h"
#include "formats/rknn.h"
#include "formats/source.h"

enum {
    DEEPEST_FOLDER = 8
};

/* "sweep.rkre:int8-4x32x32" names one member of a pack. */
typedef struct target {
    char path[PATH_MAX];
    const char *member; /* or NULL */
} target;

typedef struct visitor {
    const rkre_open_options *options;
    int (*visit)(void *context, rkre_reader *reader, rkre_error *err);
    void *context;
    size_t visited;
} visitor;

static bool is_folder(const char *path)
{
    struct stat about;
    return strcmp(path, "-") != 0 && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

/* Both the pack's name and the member's may have colons. */
const char *rkre_member_in(const char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    for (const char *colon = path; (colon = strchr(colon, ':')); colon++) {
        char pack[PATH_MAX];
        snprintf(pack, sizeof pack, "%.*s", (int)(colon - path), path);
        if (!strcmp(pack, "-") || !strcmp(pack, RKRE_STANDARD_INPUT) ||
            (access(pack, F_OK) == 0 && !is_folder(pack)))
            return colon + 1;
    }
    return NULL;
}

static void find_target(const char *path, target *found)
{
    found->member = rkre_member_in(path);
    int length = found->member ? (int)(found->member - 1 - path) : PATH_MAX - 1;
    snprintf(found->path, sizeof found->path, "%.*s", length, path);
}

static int find_member(const rkre_source *source, const char *member, size_t *index,
                       rkre_error *err)
{
    if (!source->has_members)
        return rkre_fail(err, "%s: is not a pack, so it has no member '%s'", source->path, member);
    size_t length = strlen(member);
    for (*index = 0; *index < source->captures.count; ++*index) {
        const char *name = source->captures.members[*index].name;
        if (strncmp(name, member, length) == 0 &&
            (!name[length] || strcmp(name + length, ".jsonl") == 0))
            return 0;
    }
    return rkre_fail(err, "%s: has no member '%s'; `rkre pack --list` shows its members",
                     source->path, member);
}

static int open_source(rkre_source *source, const char *path, const rkre_open_options *options,
                       rkre_error *err)
{
    *source = (rkre_source){.fd = -1};
    int fd = rkre_file_open_seekable(path, err);
    return fd < 0 ? -1 : rkre_source_open(source, path, fd, options, err);
}

/* Takes over `reader`, which may be NULL. */
static rkre_reader *with_model(rkre_reader *reader, const rkre_open_options *options,
                               rkre_error *err)
{
    if (!reader || !options->model || rkre_rknn_join(reader, options->model, err) == 0)
        return reader;
    rkre_reader_free(reader);
    return NULL;
}

static rkre_reader *open_folder(const char *path, const rkre_open_options *options, rkre_error *err)
{
    rkre_capture capture = {0};
    if (!rkre_import_recognizes_folder(path))
        rkre_error_set(err,
                       "is a folder, and not one of another project's dumps; name a file in it");
    else if (rkre_import_folder(path, options, &capture, err) == 0)
        return with_model(rkre_reader_adopt(path, &capture, err), options, err);
    rkre_error_prefix(err, "%s", path);
    return NULL;
}

rkre_reader *rkre_open(const char *path, const rkre_open_options *options, rkre_error *err)
{
    if (is_folder(path))
        return open_folder(path, options, err);
    target wanted;
    rkre_source source;
    size_t index = 0;
    find_target(path, &wanted);
    int status = open_source(&source, wanted.path, options, err);
    if (status == 0 && wanted.member)
        status = find_member(&source, wanted.member, &index, err);
    else if (status == 0 && rkre_source_count(&source) > 1)
        status = rkre_fail(err,
                           "%s: holds %zu captures; name one, as in %s:%s (`rkre pack --list` "
                           "shows them all)",
                           path, source.captures.count, path, source.captures.members[0].name);
    rkre_reader *reader = status == 0 ? rkre_source_reader(&source, index, err) : NULL;
    rkre_source_free(&source);
    return with_model(reader, options, err);
}

rkre_reader *rkre_open_placed(const rkre_reader *model, const rkre_dict *dict, unsigned cores,
                              rkre_error *err)
{
    const rkre_capture *file = rkre_reader_capture(model);
    rkre_open_options options = {rkre_reader_header(model)->soc, rkre_dict_folder(dict), dict,
                                 .cores = cores, .placed = true};
    rkre_capture placed = {0};
    if (rkre_import(NULL, file->model, file->model_size, &options, &placed, err) == 0)
        return rkre_reader_adopt(rkre_reader_name(model), &placed, err);
    rkre_error_prefix(err, "%s", rkre_reader_name(model));
    return NULL;
}

void rkre_import_guesses(const rkre_reader *reader, rkre_text *lines)
{
    const rkre_header *header = rkre_reader_header(reader);
    if (!(header->unknown & RKRE_UNKNOWN_RECORDS))
        return;
    rkre_text before = {0}, notes = {0};
    rkre_text_puts(&before, "\n");
    rkre_text_safe(&before, rkre_reader_name(reader));
    rkre_text_puts(&before, ": ");
    rkre_import_notes(header, rkre_text_string(&before), &notes);
    if (notes.length)
        rkre_text_printf(lines, "%s\n", rkre_text_string(&notes) + 1);
    rkre_text_free(&before);
    rkre_text_free(&notes);
}

static int visit_reader(visitor *state, rkre_reader *reader, rkre_error *err)
{
    int status = reader ? state->visit(state->context, reader, err) : -1;
    state->visited++;
    rkre_reader_free(reader);
    return status < 0 ? -1 : 0;
}

static int visit_file(visitor *state, const char *path, rkre_error *err)
{
    rkre_source source;
    int status = open_source(&source, path, state->options, err);
    for (size_t i = 0; status == 0 && i < rkre_source_count(&source); i++)
        status = visit_reader(
            state, with_model(rkre_source_reader(&source, i, err), state->options, err), err);
    rkre_source_free(&source);
    return status;
}

static bool is_named_as_capture(const char *path)
{
    static const char *const endings[] = {".jsonl", ".jsonl.gz", ".jsonl.xz", ".rkre", ".rknn"};
    for (size_t i = 0; i < RKRE_COUNT(endings); i++)
        if (rkre_has_ending(path, endings[i]))
            return true;
    return false;
}

/* A folder of captures also has side files, manifests and notes. What is named as a capture is
 * passed over only if it is other JSON, so that one that is empty or damaged is reported. */
static bool is_worth_opening(const char *path)
{
    char start[4096];
    struct stat about;
    if (stat(path, &about) < 0)
        return is_named_as_capture(path);
    if (!S_ISREG(about.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true; /* so that the cause is reported */
    ssize_t got = read(fd, start, sizeof start);
    close(fd);
    if (got > 0 && rkre_source_is_certain(start, (size_t)got))
        return true;
    bool other_json = got > (ssize_t)strlen("{\"rkre\"") && start[0] == '{' &&
                      !memmem(start, (size_t)got, "{\"event\"", strlen("{\"event\""));
    return is_named_as_capture(path) && !other_json;
}

bool rkre_is_companion(const char *path)
{
    if (access(path, F_OK) < 0)
        return false;
    if (!rkre_has_ending(path, ".data"))
        return rkre_has_ending(path, ".journal");
    char capture[PATH_MAX];
    snprintf(capture, sizeof capture, "%.*s", (int)(strlen(path) - strlen(".data")), path);
    return access(capture, F_OK) == 0;
}

static int is_visible(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' && !rkre_has_ending(name, ".tmp") && !rkre_has_ending(name, ".journal");
}

static int by_name(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static int visit_folder(visitor *state, const char *folder, int depth, rkre_error *err)
{
    if (rkre_import_recognizes_folder(folder))
        return visit_reader(state, open_folder(folder, state->options, err), err);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_name), status = 0;
    if (count < 0)
        return rkre_fail_errno(err, "%s: cannot read the folder", folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat about;
        snprintf(path, sizeof path, "%s%s%s", folder, slash, entries[i]->d_name);
        free(entries[i]);
        if (status < 0 || lstat(path, &about) < 0)
            continue;
        if (S_ISDIR(about.st_mode) && depth < DEEPEST_FOLDER)
            status = visit_folder(state, path, depth + 1, err);
        else if (is_worth_opening(path))
            status = visit_file(state, path, err);
    }
    free((void *)entries);
    return status;
}

int rkre_open_each(const char *path, const rkre_open_options *options,
                   int (*visit)(void *context, rkre_reader *reader, rkre_error *err), void *context,
                   rkre_error *err)
{
    visitor state = {.options = options, .visit = visit, .context = context};
    target wanted;
    find_target(path, &wanted);
    if (wanted.member)
        return visit_reader(&state, rkre_open(path, options, err), err);
    if (!is_folder(path))
        return visit_file(&state, path, err);
    if (visit_folder(&state, path, 0, err) < 0)
        return -1;
    return state.visited ? 0 : rkre_fail(err, "%s: the folder holds no captures", path);
}
