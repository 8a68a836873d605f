/* Dumps that are spread over a folder: an index file with a file per buffer (replay folders and
 * openrknn's interceptors), raw GEM objects, and Mesa's regcmd files. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/digits.h"
#include "core/guard.h"
#include "core/mapping.h"
#include "formats/import/importer.h"

enum {
    MOST_FILES = 1 << 16,
    NAME_SIZE = 64,
};

typedef struct folder {
    const char *path;
    struct dirent **entries; /* in the order of the numbers in their names */
    size_t count;
} folder;

/* What the index files say about one submit. */
typedef struct job {
    rkre_submit submit;
    uint64_t task_object, task_image;
    rkre_map images; /* a buffer's number to its place among the importer's images */
} job;

static int open_folder(folder *files, const char *path, rkre_error *err)
{
    *files = (folder){.path = path};
    int count = scandir(path, &files->entries, NULL, versionsort);
    if (count < 0)
        return rkre_fail_errno(err, "cannot read the folder");
    files->count = (size_t)count;
    return 0;
}

static void close_folder(folder *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->entries[i]);
    free((void *)files->entries);
}

/* The next name from `*at` on that matches, or NULL. */
static const char *next_match(const folder *files, const char *pattern, size_t *at)
{
    while (*at < files->count)
        if (fnmatch(pattern, files->entries[(*at)++]->d_name, 0) == 0)
            return files->entries[*at - 1]->d_name;
    return NULL;
}

static const char *find(const folder *files, const char *pattern)
{
    size_t at = 0;
    return next_match(files, pattern, &at);
}

/* A link could lead out of a stranger's folder, so none is followed. */
static int map_file(rkre_importer *importer, const folder *files, const char *name,
                    rkre_mapping *mapping, rkre_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", files->path, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return rkre_fail_errno(err, "%s: cannot open (links are not followed)", name);
    int status = rkre_guard_input(path, fd, err) < 0 ? -1 : rkre_mapping_open(mapping, fd, err);
    close(fd);
    importer->input_bytes += mapping->size;
    return status < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

/* Fills `image`, or a new image of the file's size if that is NULL. */
static int read_image(rkre_importer *importer, const folder *files, const char *name,
                      rkre_dumped_buffer *image, rkre_error *err)
{
    rkre_mapping file = {0};
    if (map_file(importer, files, name, &file, err) < 0)
        return -1;
    if (!image) {
        uint32_t number = (uint32_t)rkre_leading_number(name + strcspn(name, "0123456789"), 10);
        image = rkre_importer_add_image(importer, number, file.size, err);
    }
    int status = image ? rkre_image_put(importer, image, 0, file.bytes, file.size, err) : -1;
    rkre_mapping_free(&file);
    return status < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

static int import_gems(rkre_importer *importer, const folder *files, rkre_error *err)
{
    rkre_importer_describe(importer, "raw-bo",
                           RKRE_UNKNOWN_SUBMITS | RKRE_UNKNOWN_SYNCS | RKRE_UNKNOWN_HISTORY, true);
    size_t at = 0;
    for (const char *name; (name = next_match(files, "gem[0-9]*-dump", &at));)
        if (read_image(importer, files, name, NULL, err) < 0)
            return -1;
    return rkre_importer_place(importer, err);
}

static int import_mesa(rkre_importer *importer, const folder *files, rkre_error *err)
{
    rkre_importer_describe(importer, "regcmd-bin", RKRE_UNKNOWN_BUT_WORDS & ~RKRE_UNKNOWN_DRIVER,
                           false);
    importer->header->driver = RKRE_DRIVER_ROCKET;
    size_t at = 0;
    for (const char *name; (name = next_match(files, "mesa-regcmd-*.bin", &at));) {
        rkre_mapping file = {0};
        if (map_file(importer, files, name, &file, err) < 0)
            return -1;
        int status = rkre_binary_add_tasks(importer, file.bytes, file.size, err);
        rkre_mapping_free(&file);
        if (status < 0)
            return rkre_fail_in(err, "%s", name);
    }
    return 0;
}

/* "bo idx=1 handle=2 dma=0x... size=4096" or "bo[1] ...". */
static const char *buffer_number(const char *line)
{
    const char *message = rkre_line_message(line);
    if (!strstr(message, "dma=") || !strstr(message, "size="))
        return NULL;
    if (strncmp(message, "bo idx=", strlen("bo idx=")) == 0)
        return message + strlen("bo idx=");
    return strncmp(message, "bo[", strlen("bo[")) == 0 ? message + strlen("bo[") : NULL;
}

bool rkre_folder_index_recognizes(const char *line)
{
    return strstr(line, "dma=") && buffer_number(line);
}

static int read_buffer(rkre_importer *importer, job *state, const char *line, rkre_error *err)
{
    uint64_t number = rkre_leading_number(buffer_number(line), 10), address = rkre_key(line, "dma");
    const rkre_dumped_buffer *image = rkre_importer_image_at(importer, address);
    /* Each submit's index lists the buffers that live on from earlier ones again. */
    if (!image || image->buffer.address != address ||
        image->buffer.size != rkre_align(rkre_key(line, "size"), RKRE_PAGE))
        image = rkre_importer_add_buffer(importer, line, "dma", err);
    if (!image)
        return -1;
    if (state->task_object && rkre_key(line, "obj") == state->task_object)
        state->task_image = number;
    uint64_t place = *rkre_map_get(&importer->by_id, image->buffer.id);
    return rkre_map_put(&state->images, number, place) ? 0 : rkre_fail_memory(err);
}

static void take(const char *line, const char *key, uint32_t *member)
{
    uint64_t value = 0;
    if (rkre_line_number(line, key, &value))
        *member = (uint32_t)value;
}

static int read_index_line(rkre_importer *importer, void *context, char *line, rkre_error *err)
{
    job *state = context;
    rkre_submit *submit = &state->submit;
    const char *subcore = strstr(line, "subcore");
    if (buffer_number(line))
        return read_buffer(importer, state, line, err);
    if (subcore) {
        uint64_t slot =
            rkre_leading_number(subcore + strcspn(subcore, "0123456789"), 10) % RKRE_SLOTS;
        take(subcore, "start", &submit->slots[slot].start);
        take(subcore, "task_start", &submit->slots[slot].start);
        take(subcore, "number", &submit->slots[slot].count);
        take(subcore, "task_number", &submit->slots[slot].count);
        return 0;
    }
    take(line, "flags", &submit->flags);
    take(line, "timeout", &submit->timeout);
    take(line, "task_start", &submit->task_start);
    take(line, "task_number", &submit->task_number);
    take(line, "tasks", &submit->task_number);
    take(line, "core_mask", &submit->core_mask);
    take(line, "sc_start", &submit->slots[0].start);
    take(line, "sc_count", &submit->slots[0].count);
    rkre_line_number(line, "task_base_addr", &submit->base);
    rkre_line_number(line, "task_obj_addr", &state->task_object);
    rkre_line_number(line, "task_array_bo", &state->task_image);
    return 0;
}

static int read_index(rkre_importer *importer, const folder *files, const char *name, job *state,
                      rkre_error *err)
{
    rkre_mapping file = {0};
    if (!find(files, name))
        return 0;
    if (map_file(importer, files, name, &file, err) < 0)
        return -1;
    importer->bytes = file.bytes;
    importer->size = file.size;
    int status = rkre_importer_each_line(importer, read_index_line, state, err);
    rkre_mapping_free(&file);
    return status < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

/* The submit's own 104 bytes, which one interceptor keeps. */
static int read_descriptor(rkre_importer *importer, const folder *files, const char *name,
                           job *state, rkre_error *err)
{
    rkre_mapping file = {0};
    struct rkre_rknpu_submit raw = {0};
    if (!find(files, name))
        return 0;
    if (map_file(importer, files, name, &file, err) < 0)
        return -1;
    size_t size = file.size;
    memcpy(&raw, file.bytes, RKRE_MIN(size, sizeof raw));
    rkre_mapping_free(&file);
    if (size != sizeof raw)
        return rkre_fail(err, "%s: has %zu bytes, where a submit has %zu", name, size, sizeof raw);
    state->submit = (rkre_submit){
        .flags = raw.flags,
        .timeout = raw.timeout,
        .task_start = raw.task_start,
        .task_number = raw.task_number,
        .priority = raw.priority,
        .core_mask = raw.core_mask,
        .base = raw.task_base_addr,
    };
    memcpy(state->submit.slots, raw.slots, sizeof raw.slots);
    state->task_object = raw.task_obj_addr;
    return 0;
}

static rkre_dumped_buffer *image_of(const rkre_importer *importer, const job *state,
                                    uint64_t number)
{
    const uint64_t *place = rkre_map_get(&state->images, number);
    return place ? importer->images[*place] : NULL;
}

/* Reads the files PREFIX + number + anything + ".bin". Returns how many there were. */
static long read_images(rkre_importer *importer, const folder *files, const char *prefix,
                        const job *state, rkre_error *err)
{
    char pattern[NAME_SIZE + sizeof "[0-9]*.bin"];
    snprintf(pattern, sizeof pattern, "%s[0-9]*.bin", prefix);
    long count = 0;
    size_t at = 0;
    for (const char *name; (name = next_match(files, pattern, &at));) {
        rkre_dumped_buffer *image =
            image_of(importer, state, rkre_leading_number(name + strlen(prefix), 10));
        if (image && read_image(importer, files, name, image, err) < 0)
            return -1;
        count += image != NULL;
    }
    return count;
}

static bool could_run(const rkre_submit *submit, uint32_t index)
{
    bool has_slots = false;
    for (const rkre_slot *slot = submit->slots; slot < submit->slots + RKRE_SLOTS; slot++) {
        if (index >= slot->start && index - slot->start < slot->count)
            return true;
        has_slots |= slot->count != 0;
    }
    return !has_slots && index >= submit->task_start &&
           index - submit->task_start < submit->task_number;
}

static int add_submit(rkre_importer *importer, job *state, rkre_error *err)
{
    rkre_dumped_buffer *table = image_of(importer, state, state->task_image);
    if (!table || table->length < RKRE_RECORD_BYTES)
        return rkre_fail(err, "the file of the task buffer (number %u) is missing",
                         (unsigned)state->task_image);
    for (uint32_t i = 0; i < table->length / RKRE_RECORD_BYTES; i++) {
        rkre_task record = rkre_record_at(table->bytes, i);
        if (record.amount == 0 || !could_run(&state->submit, i))
            continue;
        const rkre_dumped_buffer *regcmd = rkre_importer_image_at(importer, record.address);
        if (!regcmd || regcmd->length == 0)
            return rkre_fail(err, "the words of task %u, at 0x%llx, are in none of the files", i,
                             (unsigned long long)record.address);
        if (rkre_importer_add_record(importer, &record, regcmd->bytes, regcmd->length,
                                     record.address - regcmd->buffer.address, err) < 0)
            return -1;
    }
    state->submit.task_buffer = table->buffer.id;
    if (state->submit.slots[0].count && state->submit.timeout)
        return rkre_importer_submit(importer, &state->submit, err);
    importer->header->unknown |= RKRE_UNKNOWN_SUBMITS;
    return rkre_importer_submit_chains(importer, err);
}

static int import_replay(rkre_importer *importer, const folder *files, rkre_error *err)
{
    job state = {0};
    rkre_importer_describe(importer, "replay-dir", RKRE_UNKNOWN_SYNCS | RKRE_UNKNOWN_HISTORY, true);
    bool failed = read_index(importer, files, "meta.txt", &state, err) < 0 ||
                  read_images(importer, files, "bo", &state, err) < 0 ||
                  add_submit(importer, &state, err) < 0;
    rkre_map_free(&state.images);
    return failed ? -1 : 0;
}

static int read_intercepted(rkre_importer *importer, const folder *files, unsigned number,
                            job *state, rkre_error *err)
{
    char index[NAME_SIZE], descriptor[NAME_SIZE], swap[NAME_SIZE], pre[NAME_SIZE], post[NAME_SIZE];
    snprintf(index, sizeof index, "submit_%u.txt", number);
    snprintf(descriptor, sizeof descriptor, "submit_%u_descriptor.bin", number);
    snprintf(swap, sizeof swap, "sub%u_bo_", number);
    snprintf(pre, sizeof pre, "pre_submit_%u_bo_", number);
    snprintf(post, sizeof post, "post_submit_%u_bo_", number);
    if (read_index(importer, files, index, state, err) < 0 ||
        read_descriptor(importer, files, descriptor, state, err) < 0 ||
        (state->images.count == 0 && read_index(importer, files, "meta.txt", state, err) < 0))
        return -1;
    long before = read_images(importer, files, swap, state, err);
    if (before == 0)
        before = read_images(importer, files, pre, state, err);
    if (before == 0) /* the interceptors dump the buffers of the first few submits only */
        rkre_importer_note(importer, "%s has no buffer files and is left out", index);
    if (before <= 0)
        return (int)before;
    if (add_submit(importer, state, err) < 0 || rkre_importer_flush(importer, NULL, err) < 0)
        return rkre_fail_in(err, "%s", index);
    long after = read_images(importer, files, post, state, err);
    return after <= 0 ? (int)after : rkre_importer_flush_outputs(importer, err);
}

static int import_intercepted(rkre_importer *importer, const folder *files, rkre_error *err)
{
    enum {
        MOST_SUBMITS = 1024 /* each takes a pass over the folder */
    };
    rkre_importer_describe(importer, "openrknn", RKRE_UNKNOWN_SYNCS | RKRE_UNKNOWN_HISTORY, true);
    size_t at = 0, count = 0;
    for (const char *name; (name = next_match(files, "submit_[0-9]*.txt", &at));) {
        job state = {0};
        uint64_t number;
        const char *end = rkre_digits(name + strlen("submit_"), 10, &number);
        if (++count > MOST_SUBMITS)
            return rkre_fail(err, "has more than the limit of %d submits", MOST_SUBMITS);
        int status = end && *end == '.'
                         ? read_intercepted(importer, files, (unsigned)number, &state, err)
                         : 0;
        rkre_map_free(&state.images);
        if (status < 0)
            return -1;
    }
    if (importer->total_tasks == 0)
        return rkre_fail(err, "no submit_N.txt has the buffer files that hold its tasks beside it");
    return 0;
}

typedef int folder_importer(rkre_importer *importer, const folder *files, rkre_error *err);

static folder_importer *choose(const folder *files)
{
    if (files->count > MOST_FILES)
        return NULL;
    if (find(files, "submit_[0-9]*.txt"))
        return import_intercepted;
    if (find(files, "meta.txt") && find(files, "bo[0-9]*.bin"))
        return import_replay;
    if (find(files, "gem[0-9]*-dump"))
        return import_gems;
    return find(files, "mesa-regcmd-*.bin") ? import_mesa : NULL;
}

bool rkre_import_recognizes_folder(const char *path)
{
    folder files;
    bool known = open_folder(&files, path, NULL) == 0 && choose(&files);
    close_folder(&files);
    return known;
}

static int import_folder(rkre_importer *importer, const char *path, rkre_error *err)
{
    folder files;
    if (open_folder(&files, path, err) < 0)
        return -1;
    folder_importer *import = choose(&files);
    int status =
        import ? import(importer, &files, err) : rkre_fail(err, "the folder holds no dump");
    close_folder(&files);
    return status;
}

int rkre_import_folder(const char *path, const rkre_open_options *options, rkre_capture *capture,
                       rkre_error *err)
{
    rkre_importer importer;
    if (rkre_importer_begin(&importer, options, capture, err) < 0)
        return -1;
    return rkre_importer_end(&importer, import_folder(&importer, path, err), err);
}

int rkre_folder_import_around(rkre_importer *importer, rkre_error *err)
{
    static const char *const members[] = {"meta.txt", "submit_*", "bo*.bin", "*_bo_*", "gem*-dump"};
    const char *path = importer->path ? importer->path : "", *slash = strrchr(path, '/');
    char around[PATH_MAX] = ".";
    if (slash)
        snprintf(around, sizeof around, "%.*s", (int)(slash - path + 1), path);
    for (size_t i = 0; i < RKRE_COUNT(members); i++)
        if (fnmatch(members[i], slash ? slash + 1 : path, 0) == 0 &&
            rkre_import_recognizes_folder(around))
            return import_folder(importer, around, err);
    return rkre_fail(err, "lists tasks or buffers, but their words are in other files; give the "
                          "folder that holds the whole dump");
}
