#include "replay/survey.h"

#include <stdlib.h>

#include "core/util.h"

static int gather_pages(rkre_reader *reader, const rkre_dict *dict, rkre_spans *pages,
                        uint32_t *domain, rkre_error *err)
{
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    const rkre_step *step;
    int more = cursor ? 1 : -1;
    while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0) {
        *domain = step->submit->domain;
        for (size_t i = 0; i < step->access_count; i++) {
            rkre_span span = step->accesses[i].span;
            rkre_span whole = {span.start / RKRE_PAGE * RKRE_PAGE, rkre_align(span.end, RKRE_PAGE)};
            if (span.end > span.start && whole.end <= RKRE_MAX_BUFFER_BYTES &&
                !rkre_spans_add(pages, whole))
                more = rkre_fail_memory(err);
        }
    }
    rkre_cursor_free(cursor);
    rkre_spans_merge(pages);
    return more;
}

static int invent_buffers(rkre_reader *reader, const rkre_dict *dict, rkre_survey *survey,
                          rkre_error *err)
{
    rkre_spans pages = {0};
    uint32_t domain = 0;
    survey->invented = rkre_memory_create(err);
    int result = survey->invented ? gather_pages(reader, dict, &pages, &domain, err) : -1;
    for (size_t i = 0; result == 0 && i < pages.count; i++) {
        rkre_event event = {.kind = RKRE_EVENT_BUFFER};
        event.buffer = (rkre_buffer){.id = (uint32_t)i + 1,
                                     .domain = domain,
                                     .address = pages.items[i].start,
                                     .size = pages.items[i].end - pages.items[i].start};
        result = rkre_memory_apply(survey->invented, &event, err);
    }
    free(pages.items);
    return result < 0 ? -1 : rkre_reader_rewind(reader, err);
}

int rkre_survey_read(rkre_reader *reader, const rkre_dict *dict, rkre_survey *survey,
                     rkre_error *err)
{
    uint32_t unknown = rkre_reader_header(reader)->unknown;
    if (unknown & RKRE_UNKNOWN_ADDRESSES)
        return rkre_fail(err, "%s: its tasks have no addresses yet; replay the .rknn model itself",
                         rkre_reader_name(reader));
    bool has_buffers = false;
    const rkre_event *event;
    int got = rkre_reader_rewind(reader, err) < 0 ? -1 : 1;
    while (got > 0 && (got = rkre_reader_next(reader, &event, err)) > 0) {
        has_buffers |= event->kind == RKRE_EVENT_BUFFER;
        if (event->kind == RKRE_EVENT_OUTPUTS &&
            !rkre_map_put(&survey->with_outputs, event->done.submit, 1))
            return rkre_fail_memory(err);
        if (event->kind == RKRE_EVENT_DONE && event->done.error &&
            !rkre_map_put(&survey->errors, event->done.submit, (uint32_t)event->done.error))
            return rkre_fail_memory(err);
    }
    if (got < 0 || rkre_reader_rewind(reader, err) < 0)
        return -1;
    if (rkre_reader_data_trouble(reader))
        return rkre_fail(err, "%s", rkre_reader_data_trouble(reader));
    if (has_buffers || !(unknown & RKRE_UNKNOWN_BUFFERS))
        return 0;
    return invent_buffers(reader, dict, survey, err);
}

void rkre_survey_free(rkre_survey *survey)
{
    rkre_map_free(&survey->with_outputs);
    rkre_map_free(&survey->errors);
    rkre_memory_free(survey->invented);
    *survey = (rkre_survey){0};
}
