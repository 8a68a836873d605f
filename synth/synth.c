#include "synth/synth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"

/* The ids of the capture's buffers. */
enum {
    BUFFER_REGCMD = 1,
    BUFFER_TASKS,
    BUFFER_OPERANDS,
    BUFFER_C = BUFFER_OPERANDS + RKRE_OPERAND_C,
};

enum {
    BUFFER_FLAGS = RKRE_MEM_NON_CONTIGUOUS | RKRE_MEM_CACHEABLE | RKRE_MEM_PAGE_ALIGNED_IOVA
};

static uint64_t regcmd_bytes(const rkre_synth *synth)
{
    return (uint64_t)synth->word_count * sizeof *synth->words;
}

static uint64_t record_bytes(const rkre_synth *synth)
{
    return (uint64_t)synth->plan.tile_count * sizeof(struct rkre_rknpu_task);
}

static int place_buffers(rkre_synth *synth, rkre_error *err)
{
    int64_t top = (INT64_C(1) << 32) - RKRE_PAGE;
    synth->addresses.regcmd = top -= (int64_t)rkre_align(regcmd_bytes(synth), RKRE_PAGE);
    synth->task_records = top -= (int64_t)rkre_align(record_bytes(synth), RKRE_PAGE);
    for (int operand = 0; operand < RKRE_OPERANDS; operand++) {
        top -= (int64_t)rkre_align(synth->plan.bytes[operand], RKRE_PAGE);
        synth->addresses.operands[operand] = top;
    }
    return top > 0 ? 0 : rkre_fail(err, "the program and its operands take more than 4 GiB");
}

int rkre_synth_make(rkre_synth *synth, const rkre_dict *dict, const rkre_request *request,
                    rkre_error *err)
{
    synth->dict = dict;
    rkre_request chosen = *request;
    if (!(synth->emitter = rkre_emitter_create(dict, err)) ||
        (request->least_traffic &&
         rkre_gemm_least_traffic(synth->emitter, &chosen, false, &synth->traffic, err) < 0) ||
        rkre_plan_make(&synth->plan, &chosen, err) < 0 ||
        rkre_emitter_prepare(synth->emitter, &synth->plan, err) < 0)
        return -1;
    synth->word_count = rkre_emitter_words(synth->emitter, &synth->plan);
    if (place_buffers(synth, err) < 0)
        return -1;
    if (!(synth->words = malloc(regcmd_bytes(synth))))
        return rkre_fail_memory(err);
    return rkre_emit(synth->emitter, &synth->plan, &synth->addresses, synth->words, err);
}

void rkre_synth_free(rkre_synth *synth)
{
    rkre_emitter_free(synth->emitter);
    rkre_plan_free(&synth->plan);
    free(synth->words);
    *synth = (rkre_synth){0};
}

static uint32_t core_mask_of(const rkre_plan *plan)
{
    return rkre_plan_suits_any_core(plan) ? 0 : (1U << plan->cores) - 1;
}

static int set_header(const rkre_plan *plan, rkre_header *header, rkre_error *err)
{
    rkre_facts labels = plan->request.op->words->labels(plan);
    header->soc = plan->request.soc;
    snprintf(header->source, sizeof header->source, "synth");
    for (size_t i = 0; labels.items[i].name; i++)
        if (rkre_header_set_label(header, labels.items[i].name, labels.items[i].value, err) < 0)
            return -1;
    return rkre_header_set_label(header, "core_mask", core_mask_of(plan), err);
}

static int add_sync(rkre_capture *capture, uint32_t id, uint64_t size, uint32_t direction,
                    rkre_error *err)
{
    rkre_event *event = rkre_capture_add(capture, RKRE_EVENT_SYNC, err);
    if (!event)
        return -1;
    event->sync = (rkre_sync){id, direction, 0, rkre_align(size, RKRE_PAGE)};
    return 0;
}

/* The rest of the last page is zeros, as is all of it without `bytes`. */
static int add_contents(rkre_capture *capture, uint32_t id, const void *bytes, uint64_t size,
                        rkre_error *err)
{
    uint64_t given = bytes ? size : 0, rest = rkre_align(size, RKRE_PAGE) - given;
    if ((given && rkre_capture_add_data(capture, id, 0, bytes, given, false, err) < 0) ||
        (rest && rkre_capture_add_data(capture, id, given, NULL, rest, false, err) < 0))
        return -1;
    return add_sync(capture, id, size, RKRE_SYNC_TO_DEVICE, err);
}

static int add_buffer(rkre_capture *capture, uint32_t id, const char *role, uint32_t address,
                      const void *bytes, uint64_t size, rkre_error *err)
{
    rkre_event *event = rkre_capture_add(capture, RKRE_EVENT_BUFFER, err);
    if (!event)
        return -1;
    event->buffer = (rkre_buffer){
        .id = id,
        .handle = id,
        .flags = BUFFER_FLAGS | (id == BUFFER_TASKS ? RKRE_MEM_KERNEL_MAPPING : 0),
        .address = address,
        .size = rkre_align(size, RKRE_PAGE),
    };
    snprintf(event->buffer.role, sizeof event->buffer.role, "%s", role);
    return add_contents(capture, id, bytes, size, err);
}

static int add_operand(const rkre_synth *synth, rkre_operand_id operand, const void *dense,
                       rkre_capture *capture, rkre_error *err)
{
    const rkre_request *request = &synth->plan.request;
    uint64_t size = synth->plan.bytes[operand];
    if (size == 0)
        return 0;
    /* The plan itself may have contents for a buffer: scales, or the weights of an average. */
    bool filled = dense || operand == RKRE_OPERAND_BIAS ||
                  (operand == RKRE_OPERAND_B && !rkre_operand_shape(request, operand).rank);
    void *bytes = filled ? malloc(size) : NULL;
    if (filled && !bytes)
        return rkre_fail_memory(err);
    if (filled)
        rkre_plan_lay_out(&synth->plan, operand, dense, bytes);
    bool packed = operand == RKRE_OPERAND_B && request->op == &rkre_op_gemm && !request->b_native;
    int result = add_buffer(capture, BUFFER_OPERANDS + operand,
                            packed ? "b_packed" : rkre_operand_id_name(operand),
                            synth->addresses.operands[operand], bytes, size, err);
    free(bytes);
    return result;
}

/* Of the task at `*word`, which then moves on to the next. */
static struct rkre_rknpu_task next_record(const rkre_synth *synth, size_t index, size_t *word)
{
    const rkre_task_shape *shape = rkre_emitter_shape(synth->emitter, &synth->plan.tiles[index]);
    struct rkre_rknpu_task record = {
        .enable_mask = shape->enable_mask,
        .int_mask = rkre_int_mask_of(shape->enable_mask),
        .int_clear = RKRE_INT_ALL,
        .regcfg_amount = shape->body_words,
        .regcmd_addr = synth->addresses.regcmd + *word * sizeof *synth->words,
    };
    *word += shape->stride;
    return record;
}

static int add_records(const rkre_synth *synth, rkre_capture *capture, rkre_error *err)
{
    struct rkre_rknpu_task *records = malloc(record_bytes(synth));
    if (!records)
        return rkre_fail_memory(err);
    for (size_t i = 0, word = 0; i < synth->plan.tile_count; i++)
        records[i] = next_record(synth, i, &word);
    int result = add_buffer(capture, BUFFER_TASKS, "tasks", synth->task_records, records,
                            record_bytes(synth), err);
    free(records);
    return result;
}

static int fill_tasks(const rkre_synth *synth, rkre_submit *submit, rkre_error *err)
{
    if (!(submit->tasks = calloc(RKRE_MAX(synth->plan.tile_count, 1), sizeof *submit->tasks)))
        return rkre_fail_memory(err);
    submit->task_count = synth->plan.tile_count;
    for (size_t i = 0, word = 0; i < submit->task_count; i++) {
        const uint64_t *words = synth->words + word;
        struct rkre_rknpu_task record = next_record(synth, i, &word);
        rkre_task *task = &submit->tasks[i];
        *task = (rkre_task){
            .index = i,
            .enable_mask = record.enable_mask,
            .int_mask = record.int_mask,
            .int_clear = record.int_clear,
            .amount = record.regcfg_amount,
            .address = record.regcmd_addr,
            .word_count = record.regcfg_amount + RKRE_TRAILER_WORDS,
        };
        if (!(task->words = malloc(task->word_count * sizeof *task->words)))
            return rkre_fail_memory(err);
        memcpy(task->words, words, task->word_count * sizeof *task->words);
    }
    return 0;
}

static void spread_over_cores(const rkre_plan *plan, rkre_submit *submit)
{
    rkre_slot cores[RKRE_MAX_CORES] = {0};
    for (uint32_t core = 0; core < plan->cores; core++) {
        size_t first, count = rkre_plan_core_tasks(plan, core, &first);
        cores[core] = (rkre_slot){first, count};
    }
    rkre_submit_on_cores(submit, cores);
}

static int add_submit(const rkre_synth *synth, rkre_capture *capture, rkre_error *err)
{
    rkre_event *event = rkre_capture_add(capture, RKRE_EVENT_SUBMIT, err);
    if (!event || fill_tasks(synth, &event->submit, err) < 0)
        return -1;
    event->submit.task_buffer = BUFFER_TASKS;
    rkre_submit_on_one_core(&event->submit, capture->header.soc);
    if (!rkre_plan_suits_any_core(&synth->plan))
        spread_over_cores(&synth->plan, &event->submit);
    if (rkre_plan_loads_tables(&synth->plan))
        event->submit.flags &= ~(uint32_t)RKRE_JOB_PINGPONG;
    return 0;
}

int rkre_synth_capture(const rkre_synth *synth, const rkre_operands *operands,
                       rkre_capture *capture, rkre_error *err)
{
    if (set_header(&synth->plan, &capture->header, err) < 0 ||
        add_buffer(capture, BUFFER_REGCMD, "regcmd", synth->addresses.regcmd, synth->words,
                   regcmd_bytes(synth), err) < 0 ||
        add_records(synth, capture, err) < 0)
        return -1;
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        if (add_operand(synth, operand, operands->dense[operand], capture, err) < 0)
            return -1;
    if (add_submit(synth, capture, err) < 0)
        return -1;
    return add_sync(capture, BUFFER_C, synth->plan.bytes[RKRE_OPERAND_C], RKRE_SYNC_FROM_DEVICE,
                    err);
}

int rkre_synth_add_outputs(const rkre_synth *synth, const void *c, const void *scratch,
                           rkre_capture *capture, rkre_error *err)
{
    const uint64_t *sizes = synth->plan.bytes;
    if (rkre_capture_add_data(capture, BUFFER_C, 0, c, sizes[RKRE_OPERAND_C], true, err) < 0 ||
        (sizes[RKRE_OPERAND_SCRATCH] &&
         rkre_capture_add_data(capture, BUFFER_OPERANDS + RKRE_OPERAND_SCRATCH, 0, scratch,
                               sizes[RKRE_OPERAND_SCRATCH], true, err) < 0))
        return -1;
    return rkre_capture_add(capture, RKRE_EVENT_OUTPUTS, err) ? 0 : -1;
}

int rkre_synth_expect(const rkre_synth *synth, const rkre_operands *operands, rkre_capture *capture,
                      rkre_error *err)
{
    const rkre_request *request = &synth->plan.request;
    bool zeros = !operands->dense[RKRE_OPERAND_A];
    bool is_offset = request->out == RKRE_INT8 && synth->plan.slices == 1 && request->offset;
    if (!request->op->expect || rkre_fuses(&request->fused) || operands->rounds ||
        synth->plan.ragged || (zeros && is_offset))
        return 0;
    if (zeros)
        return rkre_synth_add_outputs(synth, NULL, NULL, capture, err);
    uint8_t *c = calloc(synth->plan.bytes[RKRE_OPERAND_C], 1);
    int result = c ? request->op->expect(request, operands, c, err) : rkre_fail_memory(err);
    if (result == 0)
        result = rkre_synth_add_outputs(synth, c, NULL, capture, err);
    free(c);
    return result;
}

int rkre_synth_sample(const rkre_dict *dict, const rkre_request *request, uint64_t seed,
                      rkre_capture *capture, rkre_error *err)
{
    rkre_synth synth = {0};
    rkre_operands operands = {0};
    bool failed = rkre_synth_make(&synth, dict, request, err) < 0 ||
                  rkre_operands_seed(&operands, request, seed, err) < 0 ||
                  rkre_synth_capture(&synth, &operands, capture, err) < 0 ||
                  rkre_synth_expect(&synth, &operands, capture, err) < 0;
    rkre_operands_free(&operands);
    rkre_synth_free(&synth);
    return failed ? -1 : 0;
}
