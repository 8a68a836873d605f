/* The lines of a listing that stand for the header, buffers, submits and tasks. */
#include "formats/assembler/assembler.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/graph.h"
#include "core/members.h"

enum {
    TASK_ALIGNMENT = 64, /* of a task that has to move */
    RELEASED_AT_ONCE = 8 << 20,
    SEARCHED_LINES = 64, /* for the .rkre line, which comments may precede */
};

static int store(const rkre_assembler *assembler, const rkre_member *member, void *object,
                 const char *text, rkre_error *err)
{
    char *place = (char *)object + member->offset;
    int64_t number = 0;
    int status = 0;
    if (member->type == RKRE_MEMBER_STRING && strlen(text) >= member->size)
        return rkre_fail(err, "is longer than %zu characters", member->size - 1);
    if (member->type == RKRE_MEMBER_STRING)
        memcpy(place, text, strlen(text) + 1);
    else if (member->type == RKRE_MEMBER_I32)
        status = rkre_asm_number(text, INT32_MIN, INT32_MAX, &number, err);
    else if (member->type == RKRE_MEMBER_U32)
        status = rkre_asm_number(text, 0, UINT32_MAX, &number, err);
    else
        status = rkre_asm_address(assembler, text, &number, err);
    if (member->type != RKRE_MEMBER_STRING)
        memcpy(place, &number, member->size);
    return status;
}

/* "key=value", with the names that the members have in a capture. */
static int set_member(const rkre_assembler *assembler, const rkre_member *members, void *object,
                      const char *token, rkre_error *err)
{
    size_t length = strcspn(token, "=");
    for (; token[length] && members->name; members++)
        if (strlen(members->name) == length && strncasecmp(members->name, token, length) == 0)
            return store(assembler, members, object, token + length + 1, err) < 0
                       ? rkre_fail_in(err, "%s", members->name)
                       : 0;
    return rkre_fail(err, "'%.40s' is not a KEY=VALUE that this line takes", token);
}

static int finish_task(rkre_assembler *assembler, rkre_error *err)
{
    rkre_importer *importer = &assembler->importer;
    rkre_task *task = &assembler->task;
    size_t count = importer->word_count;
    if (!assembler->in_task)
        return 0;
    bool ends_in_trailer =
        count >= RKRE_TRAILER_WORDS && rkre_word_is_start(importer->words[count - 1]);
    if (!assembler->has_trailer && !assembler->has_amount)
        task->amount = (uint32_t)(ends_in_trailer ? count - RKRE_TRAILER_WORDS : count);
    if (count > (uint64_t)task->amount + RKRE_TRAILER_WORDS)
        return rkre_fail(err, "task %u, which ends here, has more than %d words after its body",
                         task->index, RKRE_TRAILER_WORDS);
    if (!RKRE_RESERVE(assembler->plans, assembler->plan_capacity, importer->task_count + 1))
        return rkre_fail_memory(err);
    assembler->plans[importer->task_count] = assembler->plan;

    /* A listing says for itself what is unknown: a trailer left out is one that is missing. */
    uint32_t unknown = importer->header->unknown;
    int status = rkre_importer_add_task(importer, task, importer->words, count, err);
    importer->header->unknown = unknown;
    importer->word_count = 0;
    assembler->in_task = false;
    return status;
}

/* A task that has grown pushes the later ones along. */
static void make_room(rkre_assembler *assembler)
{
    rkre_task *tasks = assembler->importer.tasks;
    uint64_t listed_at = assembler->importer.task_count ? tasks[0].address : 0;
    for (size_t i = 1; i < assembler->importer.task_count; i++) {
        uint64_t address = tasks[i].address;
        if (!assembler->plans[i].fixed && rkre_task_runs_into(&tasks[i - 1], listed_at, address))
            tasks[i].address =
                rkre_align(tasks[i - 1].address + 8ULL * tasks[i - 1].word_count, TASK_ALIGNMENT);
        listed_at = address;
    }
}

static int link_tasks(rkre_assembler *assembler, rkre_error *err)
{
    rkre_importer *importer = &assembler->importer;
    for (size_t i = 0; i < importer->task_count; i++) {
        const rkre_task_plan *plan = &assembler->plans[i];
        rkre_task *task = &importer->tasks[i];
        if (!plan->link_word && !plan->amount_word)
            continue;
        if (i + 1 == importer->task_count)
            return rkre_fail(err, "task %u refers to the next task, and is its submit's last",
                             task->index);
        uint64_t link[2] = {0};
        rkre_task_link(&(rkre_task){.words = link}, task + 1, importer->header->soc);
        if (plan->link_word)
            task->words[plan->link_word - 1] = link[0];
        if (plan->amount_word)
            task->words[plan->amount_word - 1] = link[1];
    }
    return 0;
}

static int finish_submit(rkre_assembler *assembler, rkre_error *err)
{
    rkre_importer *importer = &assembler->importer;
    if (finish_task(assembler, err) < 0)
        return -1;
    make_room(assembler);
    if (link_tasks(assembler, err) < 0)
        return -1;
    if (!assembler->in_submit && importer->task_count > 0)
        importer->header->unknown |= RKRE_UNKNOWN_SUBMITS;
    if (assembler->in_submit)
        importer->next_submit = assembler->submit.id;
    int status = assembler->in_submit ? rkre_importer_submit(importer, &assembler->submit, err)
                                      : rkre_importer_submit_chains(importer, err);
    assembler->in_submit = false;
    return status < 0 ? -1 : rkre_importer_flush(importer, NULL, err);
}

static int read_version(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    int64_t version = 0;
    if (rkre_asm_number(rkre_asm_token(&rest), 1, INT32_MAX, &version, err) < 0)
        return -1;
    if (version > RKRE_LISTING_VERSION)
        return rkre_fail(err, "this listing has version %d, and this rkre reads up to %d",
                         (int)version, RKRE_LISTING_VERSION);
    assembler->by_aliases = version == 1;
    return 0;
}

static int read_soc(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    const char *name = rkre_asm_token(&rest);
    if (assembler->importer.dict)
        return rkre_fail(err, ".soc must come before the first task");
    assembler->importer.header->soc = rkre_soc_by_name(name ? name : "", err);
    return assembler->importer.header->soc ? 0 : -1;
}

static int read_driver(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    const char *name = rkre_asm_token(&rest);
    for (unsigned i = 0; name && rkre_driver_names[i]; i++) {
        if (strcasecmp(name, rkre_driver_names[i]) == 0) {
            assembler->importer.header->driver = (rkre_driver)i;
            return 0;
        }
    }
    return rkre_fail(err, "the driver is rknpu or rocket");
}

static int read_unknown(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    for (const char *name; (name = rkre_asm_token(&rest));) {
        unsigned bit = 0;
        while (bit < RKRE_UNKNOWN_PARTS && strcasecmp(name, rkre_unknown_names[bit]) != 0)
            bit++;
        if (bit == RKRE_UNKNOWN_PARTS)
            return rkre_fail(err, "'%.40s' is not a part that can be unknown", name);
        assembler->importer.header->unknown |= 1U << bit;
    }
    return 0;
}

static int read_label(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    for (char *name; (name = rkre_asm_token(&rest));) {
        char *text = strchr(name, '=');
        int64_t value = 0;
        if (!text)
            return rkre_fail(err, "expected NAME=NUMBER at '%.40s'", name);
        *text++ = '\0';
        if (rkre_asm_number(text, INT64_MIN, INT64_MAX, &value, err) < 0 ||
            rkre_header_set_label(assembler->importer.header, name, value, err) < 0)
            return -1;
    }
    return 0;
}

static int read_graph(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    for (const char *part; (part = rkre_asm_token(&rest));)
        rkre_text_puts(&assembler->graph, part);
    return assembler->graph.failed ? rkre_fail_memory(err) : 0;
}

static int finish_graph(rkre_assembler *assembler, rkre_error *err)
{
    json_error_t why;
    if (!assembler->graph.length)
        return 0;
    json_t *json = json_loads(assembler->graph.bytes, 0, &why);
    if (!json)
        return rkre_fail(err, "the .graph lines are damaged, and may all be deleted: %s", why.text);
    return (assembler->importer.header->graph = rkre_graph_create(json, err)) ? 0 : -1;
}

static int add_buffer_event(rkre_assembler *assembler, rkre_event_kind kind, char *rest,
                            rkre_error *err)
{
    rkre_importer *importer = &assembler->importer;
    if (importer->capture->event_count >= RKRE_IMPORT_MAX_CALLS)
        return rkre_fail(err, "has more than the limit of %d events", RKRE_IMPORT_MAX_CALLS);
    rkre_event *event =
        finish_submit(assembler, err) < 0 ? NULL : rkre_capture_add(importer->capture, kind, err);
    if (!event)
        return -1;
    for (const char *token; (token = rkre_asm_token(&rest));)
        if (set_member(assembler, rkre_event_formats[kind].members, event, token, err) < 0)
            return -1;
    return rkre_memory_apply(importer->memory, event, err);
}

static int read_buffer(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    return add_buffer_event(assembler, RKRE_EVENT_BUFFER, rest, err);
}

static int read_free(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    return add_buffer_event(assembler, RKRE_EVENT_FREE, rest, err);
}

/* "slot1=4,2" */
static int read_slot(rkre_submit *submit, char *token, rkre_error *err)
{
    char *number = token + strlen("slot"), *comma = strchr(token, ',');
    int64_t start = 0, count = 0;
    if (*number < '0' || *number >= '0' + RKRE_SLOTS || number[1] != '=' || !comma)
        return rkre_fail(err, "expected slot0=START,COUNT, up to slot4, at '%.40s'", token);
    *comma = '\0';
    if (rkre_asm_number(number + 2, 0, UINT32_MAX, &start, err) < 0 ||
        rkre_asm_number(comma + 1, 0, UINT32_MAX, &count, err) < 0)
        return -1;
    submit->slots[*number - '0'] = (rkre_slot){(uint32_t)start, (uint32_t)count};
    return 0;
}

static int read_submit(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    static const rkre_member chosen_core[] = {
        {"chosen_core", RKRE_MEMBER_U32, offsetof(rkre_event, submit.chosen_core), 4}, {0}};
    if (finish_submit(assembler, err) < 0)
        return -1;
    rkre_event event = {.submit.id = assembler->importer.next_submit};
    for (char *token; (token = rkre_asm_token(&rest));) {
        const rkre_member *members = strncasecmp(token, "chosen", strlen("chosen")) == 0
                                         ? chosen_core
                                         : rkre_event_formats[RKRE_EVENT_SUBMIT].members;
        if (strncasecmp(token, "slot", strlen("slot")) == 0
                ? read_slot(&event.submit, token, err) < 0
                : set_member(assembler, members, &event, token, err) < 0)
            return -1;
    }
    assembler->submit = event.submit;
    assembler->in_submit = true;
    assembler->importer.next_index = 0;
    return 0;
}

static int start_task(rkre_assembler *assembler, rkre_error *err)
{
    rkre_importer *importer = &assembler->importer;
    if (!importer->header->soc)
        importer->header->soc = rkre_soc_default();
    if (finish_task(assembler, err) < 0 || !rkre_importer_dict(importer, err))
        return -1;
    assembler->task = (rkre_task){.index = importer->next_index};
    assembler->plan = (rkre_task_plan){0};
    assembler->in_task = true;
    assembler->has_trailer = assembler->has_amount = false;
    return 0;
}

static int read_task(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    const rkre_importer *importer = &assembler->importer;
    if (start_task(assembler, err) < 0)
        return -1;
    for (const char *token; (token = rkre_asm_token(&rest));) {
        assembler->has_amount |= strncasecmp(token, "amount=", strlen("amount=")) == 0;
        if (strcasecmp(token, "fixed") == 0)
            assembler->plan.fixed = true;
        else if (set_member(assembler, rkre_task_members, &assembler->task, token, err) < 0)
            return -1;
    }
    if (importer->task_count > 0 &&
        assembler->task.index <= importer->tasks[importer->task_count - 1].index)
        return rkre_fail(err, "task %u follows task %u; indices must rise", assembler->task.index,
                         importer->tasks[importer->task_count - 1].index);
    return 0;
}

static int read_trailer(rkre_assembler *assembler, char *rest, rkre_error *err)
{
    if (!assembler->in_task || assembler->has_trailer || rkre_asm_token(&rest))
        return rkre_fail(err, ".trailer stands alone, once in a task");
    assembler->has_trailer = true;
    if (!assembler->has_amount)
        assembler->task.amount = (uint32_t)assembler->importer.word_count;
    return 0;
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    static const struct {
        const char *name;
        int (*read)(rkre_assembler *assembler, char *rest, rkre_error *err);
    } directives[] = {
        {".task", read_task},     {".trailer", read_trailer}, {".submit", read_submit},
        {".buffer", read_buffer}, {".free", read_free},       {".rkre", read_version},
        {".soc", read_soc},       {".driver", read_driver},   {".unknown", read_unknown},
        {".label", read_label},   {".graph", read_graph},
    };
    rkre_assembler *assembler = state;
    if (assembler->file && importer->lines.at - assembler->released > RELEASED_AT_ONCE)
        rkre_mapping_release(assembler->file, assembler->released = importer->lines.at);
    line[strcspn(line, "#")] = '\0';
    const char *first = rkre_asm_token(&line);
    if (!first)
        return 0;
    for (size_t i = 0; first[0] == '.' && i < RKRE_COUNT(directives); i++)
        if (strcasecmp(first, directives[i].name) == 0)
            return directives[i].read(assembler, line, err);
    if (!assembler->in_task) { /* words alone, as in a listing written by hand */
        importer->header->unknown |= RKRE_UNKNOWN_RECORDS;
        if (start_task(assembler, err) < 0)
            return -1;
    }
    return rkre_asm_words(assembler, first, line, err);
}

bool rkre_is_listing(const void *text, size_t size)
{
    rkre_lines lines;
    bool found = false;
    rkre_lines_start(&lines, text, RKRE_MIN(size, (size_t)1 << 16));
    for (const char *line;
         !found && lines.number < SEARCHED_LINES && (line = rkre_lines_next(&lines));)
        found = strncasecmp(line, ".rkre ", strlen(".rkre ")) == 0;
    rkre_lines_free(&lines);
    return found;
}

static int assemble(const void *text, size_t size, const rkre_mapping *file,
                    const rkre_open_options *options, rkre_capture *capture, rkre_error *err)
{
    rkre_assembler assembler = {.file = file};
    rkre_importer *importer = &assembler.importer;
    if (rkre_importer_begin(importer, options, capture, err) < 0)
        return -1;
    importer->bytes = text;
    importer->size = size;
    importer->input_bytes = size;
    rkre_importer_describe(importer, "asm", RKRE_UNKNOWN_SYNCS, false);
    int status = rkre_importer_each_line(importer, read_line, &assembler, err);
    if (status == 0 && finish_submit(&assembler, err) < 0)
        status = rkre_fail_in(err, "at the end");
    if (status == 0)
        status = finish_graph(&assembler, err);
    rkre_text_free(&assembler.graph);
    if (!rkre_memory_buffer(importer->memory, 1) && rkre_memory_live_count(importer->memory) == 0)
        importer->header->unknown |= RKRE_UNKNOWN_BUFFERS;
    free(assembler.plans);
    return rkre_importer_end(importer, status, err);
}

int rkre_assemble(const void *text, size_t size, const rkre_open_options *options,
                  rkre_capture *capture, rkre_error *err)
{
    return assemble(text, size, NULL, options, capture, err);
}

int rkre_assemble_file(const char *path, const rkre_open_options *options, rkre_capture *capture,
                       rkre_error *err)
{
    rkre_mapping file;
    int fd = rkre_file_open_seekable(path, err);
    if (fd < 0)
        return -1;
    int status = rkre_mapping_open(&file, fd, err);
    close(fd);
    if (status == 0)
        status = assemble(file.bytes, file.size, &file, options, capture, err);
    rkre_mapping_free(&file);
    return status < 0 ? rkre_fail_in(err, "%s", path) : 0;
}
