/* The assembler. Whatever it accepts must list, and assemble again to the same words. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/assembler.h"
#include "tests/fuzz/listing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void add_words(const rkre_capture *capture, rkre_text *text)
{
    for (size_t i = 0; i < capture->event_count; i++) {
        const rkre_event *event = &capture->events[i];
        for (size_t j = 0; event->kind == RKRE_EVENT_SUBMIT && j < event->submit.task_count; j++) {
            rkre_text_words(text, event->submit.tasks[j].words, event->submit.tasks[j].word_count);
            rkre_text_puts(text, "\n");
        }
    }
}

static int take_event(void *context, const rkre_event *event, rkre_error *err)
{
    (void)context;
    (void)event;
    (void)err;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const rkre_open_options options = {.dict = dict_of(rkre_soc_default())};
    rkre_capture first = {0}, second = {0};
    rkre_error err = {""};
    if (rkre_assemble(bytes, size, &options, &first, &err) < 0)
        return 0;
    rkre_reader *reader = rkre_reader_over("fuzz", &first, &err);
    rkre_text before = {0}, after = {0};
    bool listed_back = list_as(reader, RKRE_LISTING_ASM, &err) == 0 &&
                       rkre_assemble(listed.bytes, listed.length, &options, &second, &err) == 0;
    add_words(&first, &before);
    add_words(&second, &after);
    if (!listed_back || strcmp(rkre_text_string(&before), rkre_text_string(&after)) != 0) {
        fprintf(stderr, "%s\n%s", err.text, rkre_text_string(&listed));
        abort();
    }
    rkre_apply_edits(reader, &second, take_event, NULL, &err);
    rkre_reader_free(reader);
    rkre_text_free(&before);
    rkre_text_free(&after);
    rkre_capture_free(&first);
    rkre_capture_free(&second);
    return 0;
}
