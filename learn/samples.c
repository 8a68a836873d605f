#include "learn/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "decode/cursor.h"

enum {
    MAX_CELLS = 1 << 26 /* tasks times the registers that vary */
};

void rkre_samples_free(rkre_samples *samples)
{
    for (size_t i = 0; i < samples->capture_count; i++)
        free(samples->captures[i].name);
    for (size_t i = 0; i < samples->track_count; i++)
        free(samples->tracks[i].values);
    free(samples->captures);
    free(samples->jobs);
    free(samples->tasks);
    free(samples->places);
    free(samples->tracks);
    free(samples->order);
    rkre_map_free(&samples->track_of);
    *samples = (rkre_samples){0};
}

const rkre_track *rkre_samples_track(const rkre_samples *samples, uint16_t offset)
{
    const uint64_t *index = rkre_map_get(&samples->track_of, offset);
    return index ? &samples->tracks[*index] : NULL;
}

const rkre_place *rkre_samples_place(const rkre_samples *samples, size_t task, const char *name)
{
    const rkre_sampled_job *job = &samples->jobs[samples->tasks[task].job];
    for (size_t i = 0; i < job->place_count; i++)
        if (strcmp(samples->places[job->first_place + i].name, name) == 0)
            return &samples->places[job->first_place + i];
    return NULL;
}

static int note_write(rkre_samples *samples, uint64_t word, bool in_body, rkre_error *err)
{
    uint16_t offset = rkre_word_offset(word);
    if (offset % 4 || !rkre_word_target(word) || rkre_word_target(word) == RKRE_TARGET_MARKER)
        return 0;
    rkre_track *track = (rkre_track *)rkre_samples_track(samples, offset);
    if (!track) {
        if (samples->track_count == RKRE_MAX_TRACKS)
            return rkre_fail(err, "more than %d registers are written", RKRE_MAX_TRACKS);
        if (!rkre_map_put(&samples->track_of, offset, samples->track_count) ||
            !(track = RKRE_PUSH(samples->tracks, samples->track_count, samples->track_capacity)))
            return rkre_fail_memory(err);
        track->offset = offset;
    }
    /* Trailers hold links and amounts, which say where programs lie and not what they do. */
    if (in_body && offset >> 12 != RKRE_BLOCK_PC) {
        track->in_body = true;
        track->written = rkre_word_value(word);
        track->written_at = samples->task_count + 1;
    }
    return 0;
}

static int64_t value_in_effect(const rkre_track *track, const rkre_step *step, size_t task)
{
    if (track->written_at == task + 1)
        return track->written;
    if (rkre_regfile_stamp(step->regs, track->offset) &&
        step->enable & rkre_block_enable(track->offset >> 12))
        return rkre_regfile_read(step->regs, track->offset);
    return RKRE_ABSENT;
}

static bool extend_track(rkre_track *track, size_t task, int64_t value)
{
    if (!track->values && value != RKRE_ABSENT && track->count == task &&
        (task == 0 || value == track->first)) {
        track->first = (uint32_t)value;
        track->count++;
        return true;
    }
    size_t filled = track->values ? track->count : 0;
    if (!RKRE_RESERVE(track->values, track->capacity, task + 1))
        return false;
    for (size_t i = filled; i < task; i++)
        track->values[i] = i < track->count ? track->first : RKRE_ABSENT;
    track->values[task] = value;
    track->count = task + 1;
    return true;
}

static int add_place(rkre_samples *samples, const rkre_buffer *buffer, rkre_error *err)
{
    rkre_sampled_job *job = &samples->jobs[samples->job_count - 1];
    if (!buffer || job->place_count == RKRE_MAX_PLACES)
        return 0;
    for (size_t i = 0; i < job->place_count; i++)
        if (samples->places[job->first_place + i].id == buffer->id)
            return 0;
    rkre_place *place = RKRE_PUSH(samples->places, samples->place_count, samples->place_capacity);
    if (!place)
        return rkre_fail_memory(err);
    *place = (rkre_place){.address = buffer->address, .size = buffer->size, .id = buffer->id};
    if (buffer->role[0])
        snprintf(place->name, sizeof place->name, "%s", buffer->role);
    else
        snprintf(place->name, sizeof place->name, "buffer %u", buffer->id);
    job->place_count++;
    return 0;
}

/* The weights that the NPU reads are "b", whether the runtime packed them or its caller did. */
static void rename_weights(rkre_samples *samples)
{
    size_t task = samples->task_count - 1;
    rkre_place *packed = (rkre_place *)rkre_samples_place(samples, task, "b_packed");
    rkre_place *given = (rkre_place *)rkre_samples_place(samples, task, "b");
    if (!packed)
        return;
    if (given)
        snprintf(given->name, sizeof given->name, "b_given");
    snprintf(packed->name, sizeof packed->name, "b");
}

static int keep_order(rkre_samples *samples, const rkre_step *step, rkre_error *err)
{
    uint32_t body = rkre_task_body(step->task);
    if (!(samples->order = calloc(body + 1, sizeof *samples->order)))
        return rkre_fail_memory(err);
    for (uint32_t i = 0; i < body; i++) {
        const rkre_track *track =
            rkre_samples_track(samples, rkre_word_offset(step->task->words[i]));
        if (track && track->in_body)
            samples->order[samples->order_count++] = track->offset;
    }
    samples->enable_mask = step->enable;
    return 0;
}

static int add_task(rkre_samples *samples, const rkre_dict *dict, const rkre_memory *memory,
                    const rkre_step *step, rkre_error *err)
{
    size_t task = samples->task_count, varying = 0;
    if (task == RKRE_MAX_SAMPLES)
        return rkre_fail(err, "the captures hold more than %d tasks", RKRE_MAX_SAMPLES);
    for (uint32_t i = 0; i < step->task->word_count; i++)
        if (note_write(samples, step->task->words[i], i < rkre_task_body(step->task), err) < 0)
            return -1;
    for (rkre_track *t = samples->tracks; t < samples->tracks + samples->track_count; t++) {
        if (!t->in_body)
            continue;
        int64_t value = value_in_effect(t, step, task);
        if (!extend_track(t, task, value))
            return rkre_fail_memory(err);
        varying += t->values != NULL;
        const rkre_register *reg = rkre_dict_at(dict, t->offset);
        if (memory && value != RKRE_ABSENT && (!reg || reg->address || !reg->field_count) &&
            add_place(samples, rkre_memory_find(memory, step->submit->domain, (uint64_t)value),
                      err) < 0)
            return -1;
    }
    if (varying * task > MAX_CELLS)
        return rkre_fail(err, "%zu tasks of %zu varying registers are too many", task, varying);
    rkre_sampled_task *added =
        RKRE_PUSH(samples->tasks, samples->task_count, samples->task_capacity);
    if (!added)
        return rkre_fail_memory(err);
    *added = (rkre_sampled_task){(uint32_t)samples->job_count - 1, (uint32_t)step->position,
                                 (uint32_t)step->range->count};
    samples->jobs[samples->job_count - 1].task_count++;
    return task == 0 ? keep_order(samples, step, err) : 0;
}

static int add_job(rkre_samples *samples, const rkre_dict *dict, const rkre_memory *memory,
                   rkre_cursor *cursor, size_t submit, rkre_error *err)
{
    const rkre_step *step = rkre_cursor_next(cursor);
    if (!step)
        return 0;
    rkre_sampled_job *job = RKRE_PUSH(samples->jobs, samples->job_count, samples->job_capacity);
    if (!job)
        return rkre_fail_memory(err);
    *job = (rkre_sampled_job){samples->capture_count - 1, submit, samples->task_count,
                              .first_place = samples->place_count};
    /* An address can overshoot its operand, so operands count even if nothing points into them. */
    size_t live = rkre_memory_live_count(memory);
    for (size_t i = 0; i < live && live <= RKRE_MAX_PLACES; i++)
        if (rkre_memory_live(memory, i)->role[0] &&
            add_place(samples, rkre_memory_live(memory, i), err) < 0)
            return -1;
    for (; step; step = rkre_cursor_next(cursor))
        if (add_task(samples, dict, memory, step, err) < 0)
            return -1;
    rename_weights(samples);
    return 0;
}

static void note_device_write(rkre_samples *samples, uint32_t buffer)
{
    if (!samples->job_count)
        return;
    const rkre_sampled_job *job = &samples->jobs[samples->job_count - 1];
    for (size_t i = 0; i < job->place_count && job->capture == samples->capture_count - 1; i++)
        if (samples->places[job->first_place + i].id == buffer)
            samples->places[job->first_place + i].written = true;
}

static int add_label(rkre_samples *samples, rkre_sampled_capture *capture, const rkre_label *label,
                     rkre_error *err)
{
    size_t i = 0;
    while (i < samples->label_count && strcmp(samples->label_names[i], label->name) != 0)
        i++;
    if (i == RKRE_MAX_LABELS)
        return rkre_fail(err, "the captures have more than %d labels", RKRE_MAX_LABELS);
    if (i == samples->label_count)
        memcpy(samples->label_names[samples->label_count++], label->name, sizeof label->name);
    capture->labels[i] = label->value;
    capture->has |= 1U << i;
    return 0;
}

static void note_source(rkre_samples *samples, const rkre_header *header)
{
    char source[sizeof samples->source];
    bool from_vendor = header->runtime_version[0];
    /* A version goes on with its commit and date. */
    int length = (int)strspn(header->runtime_version, "0123456789.abcdefghijklmnopqrstuvwxyz");
    if (samples->network_count)
        snprintf(source, sizeof source, "compiled networks");
    else if (from_vendor)
        snprintf(source, sizeof source, "librknnrt %.*s", length, header->runtime_version);
    else
        snprintf(source, sizeof source, "captures");
    if (!samples->source[0]) {
        memcpy(samples->source, source, sizeof source);
        samples->from_vendor = from_vendor || samples->network_count;
    }
    samples->from_several |= strcmp(samples->source, source) != 0;
}

static int add_events(rkre_samples *samples, const rkre_dict *dict, rkre_reader *reader,
                      rkre_cursor *cursor, rkre_error *err)
{
    const rkre_event *event;
    size_t submits = 0;
    int got;
    while ((got = rkre_reader_next(reader, &event, err)) > 0) {
        if (event->kind == RKRE_EVENT_DATA && event->data.by_device)
            note_device_write(samples, event->data.buffer);
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        rkre_cursor_start(cursor, &event->submit, NULL);
        if (add_job(samples, dict, rkre_reader_memory(reader), cursor, submits++, err) < 0)
            return rkre_fail_in(err, "%s", rkre_reader_name(reader));
    }
    return got;
}

int rkre_samples_add(rkre_samples *samples, const rkre_dict *dict, rkre_reader *reader,
                     rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    rkre_sampled_capture *capture =
        RKRE_PUSH(samples->captures, samples->capture_count, samples->capture_capacity);
    if (!capture || !(capture->name = strdup(rkre_reader_name(reader))))
        return rkre_fail_memory(err);
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    size_t before = samples->task_count;
    int status = cursor ? add_events(samples, dict, reader, cursor, err) : -1;
    rkre_cursor_free(cursor);
    if (status < 0)
        return -1;
    if (samples->task_count == before) {
        free(capture->name);
        samples->capture_count--;
        samples->empty_captures++;
        return 0;
    }
    note_source(samples, header);
    for (size_t i = 0; i < header->label_count; i++)
        if (add_label(samples, capture, &header->labels[i], err) < 0)
            return rkre_fail_in(err, "%s", capture->name);
    return 0;
}

static int start_layer(rkre_samples *samples, const rkre_signature *signature, const char *file,
                       const rkre_layer *layer, const int64_t *labels, rkre_error *err)
{
    rkre_sampled_capture *capture =
        RKRE_PUSH(samples->captures, samples->capture_count, samples->capture_capacity);
    rkre_sampled_job *job = RKRE_PUSH(samples->jobs, samples->job_count, samples->job_capacity);
    if (!capture || !job)
        return rkre_fail_memory(err);
    *job = (rkre_sampled_job){samples->capture_count - 1, 0, samples->task_count,
                              .first_place = samples->place_count};
    rkre_text name = {0};
    rkre_text_printf(&name, "%s: ", file);
    rkre_layer_text(layer, &name);
    capture->name = name.bytes;
    for (size_t i = 0; signature->labels[i]; i++) {
        rkre_label label = {.value = labels[i]};
        snprintf(label.name, sizeof label.name, "%s", signature->labels[i]);
        if (add_label(samples, capture, &label, err) < 0)
            return -1;
    }
    return name.failed ? rkre_fail_memory(err) : 0;
}

/* A layer's operand starts at the lowest address that its tasks give. */
static int place_operands(rkre_samples *samples, const rkre_signature *signature,
                          const rkre_step *step, rkre_error *err)
{
    for (const rkre_reading *address = signature->addresses; address->field; address++) {
        rkre_buffer operand = {.id = (uint32_t)(address - signature->addresses)};
        snprintf(operand.role, sizeof operand.role, "%s", address->gives);
        operand.address =
            (uint64_t)rkre_step_value(step, rkre_dict_field(step->dict, address->field, NULL), 0);
        if (add_place(samples, &operand, err) < 0)
            return -1;
        rkre_place *place =
            (rkre_place *)rkre_samples_place(samples, samples->task_count - 1, operand.role);
        place->address = RKRE_MIN(place->address, operand.address);
    }
    return 0;
}

int rkre_samples_add_layers(rkre_samples *samples, const rkre_signature *signature,
                            const rkre_dict *dict, rkre_reader *reader, bool held_back,
                            rkre_error *err)
{
    const rkre_graph *graph = rkre_reader_header(reader)->graph;
    const char *file = rkre_reader_name(reader);
    if (!graph)
        return rkre_fail(err, "%s: has no layers; --op %s learns from .rknn models", file,
                         signature->name);
    size_t first = samples->capture_count;
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    const rkre_layer *current = NULL;
    const rkre_step *step;
    int more = cursor ? 1 : -1;
    while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0) {
        int64_t labels[RKRE_MAX_LABELS];
        if (!step->layer || !(step->enable & rkre_block_enable(signature->block)) ||
            !signature->label(graph, step->layer, labels))
            continue;
        if ((step->layer != current &&
             start_layer(samples, signature, file, step->layer, labels, err) < 0) ||
            add_task(samples, dict, NULL, step, err) < 0 ||
            place_operands(samples, signature, step, err) < 0)
            more = rkre_fail_in(err, "%s", file);
        current = step->layer;
    }
    rkre_cursor_free(cursor);
    for (size_t c = first; c < samples->capture_count; c++) {
        samples->captures[c].network = first;
        samples->captures[c].held_back = held_back;
    }
    if (samples->capture_count == first) {
        samples->empty_captures++;
        return more;
    }
    samples->network_count++;
    note_source(samples, rkre_reader_header(reader));
    return more;
}
