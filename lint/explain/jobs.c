/* Decodes messages about jobs and buffers: the runtime's, the drivers' and the IOMMU's. */
#include <errno.h>
#include <string.h>

#include "core/digits.h"
#include "lint/explain/message.h"

enum {
    ERESTARTSYS = 512, /* the kernel's own code for a wait that a signal interrupted */
    GROUP_BITS = 12,
    DMA_READ_ERROR = 1 << 12,
    DMA_WRITE_ERROR = 1 << 13,
};

static void add_flags(log_message *message)
{
    static const char *const names[] = {"PC mode", "non-blocking", "ping-pong", "fence in",
                                        "fence out"};
    int64_t flags;
    if (!rkre_explain_take(message, "flags", "flags", &flags))
        return;
    rkre_text *text = rkre_explain_note(message->out, "flags");
    rkre_text_printf(text, "0x%llx is %s", (unsigned long long)flags,
                     flags & RKRE_JOB_PC ? names[0] : "not PC mode, which the driver requires");
    const char *separator = " with ";
    for (size_t bit = 1; bit < RKRE_COUNT(names); bit++) {
        if (!(flags >> bit & 1))
            continue;
        rkre_text_printf(text, "%s%s", separator, names[bit]);
        separator = " and ";
    }
    rkre_text_puts(text, ".");
}

static void add_status_bits(rkre_text *text, uint32_t status)
{
    static const char *const units[] = {
        "CNA feature fetch", "CNA weight fetch", "CNA sequencer", "CORE", "DPU", "PPU"};
    const char *separator = "";
    for (unsigned bit = 0; bit < GROUP_BITS; bit++) {
        if (!(status >> bit & 1))
            continue;
        rkre_text_printf(text, "%s%s group %u finished", separator, units[bit / 2], bit % 2);
        separator = ", ";
    }
    if (!separator[0])
        rkre_text_puts(text, "no block finished");
    if (status & DMA_READ_ERROR)
        rkre_text_puts(text, "; a DMA read error");
    if (status & DMA_WRITE_ERROR)
        rkre_text_puts(text, "; a DMA write error");
    if (status >> 30)
        rkre_text_printf(text,
                         "; %s undocumented, and mean%s neither done (bits 8 to 11) nor a DMA "
                         "error (bits 12 and 13)",
                         status >> 30 == 3 ? "bits 30 and 31 are"
                         : status >> 31    ? "bit 31 is"
                                           : "bit 30 is",
                         status >> 30 == 3 ? "" : "s");
    if (status & 0x3fffc000)
        rkre_text_printf(text, "; bits 0x%x are undocumented", status & 0x3fffc000);
    rkre_text_puts(text, ".");
}

static uint32_t add_status(log_message *message, const char *key, const char *name)
{
    int64_t status = 0;
    if (!rkre_explain_take(message, key, name, &status))
        return 0;
    rkre_text *text = rkre_explain_note(message->out, "status");
    rkre_text_printf(text, "%s 0x%x: ", key, (uint32_t)status);
    add_status_bits(text, (uint32_t)status);
    return (uint32_t)status;
}

static void note_that(rkre_explanation *out, const char *fact, bool holds)
{
    if (holds)
        rkre_explain_fact(out, fact, 1);
}

static void add_progress(rkre_explanation *out)
{
    const rkre_clue *clue = &out->clue;
    long long counter = clue->counter, start = RKRE_MAX(clue->task_start, 0);
    if (counter < 0)
        return;
    rkre_text *text = rkre_explain_note(out, "tasks");
    if (!counter)
        rkre_text_puts(text, "The task counter is 0: no task finished");
    else
        rkre_text_printf(text, "The task counter is %lld: that many tasks finished", counter);
    if (clue->task_number >= 0)
        rkre_text_printf(text, ", of %lld", (long long)clue->task_number);
    if (clue->task_number > 0 && counter >= clue->task_number)
        rkre_text_puts(text, ". That is all of them.");
    else if (clue->task_start >= 0)
        rkre_text_printf(text, ". It points at task %lld.", start + counter);
    else
        rkre_text_printf(text, ". It points at task %lld of the job's range.", counter);
}

/* "op name: Conv:/model.0/conv/Conv, flags" */
static void add_operator(log_message *message)
{
    const char *start = strstr(message->text, "op name: ");
    char name[160] = "";
    if (!start)
        return;
    start += strlen("op name: ");
    memcpy(name, start, RKRE_MIN(strcspn(start, ","), sizeof name - 1));
    rkre_explain_string(message->out, "operator", name);
}

static bool explain_submit(log_message *message)
{
    rkre_explanation *out = message->out;
    rkre_explain_take(message, "task counter", "task_counter", &out->clue.counter);
    add_operator(message);
    add_flags(message);
    rkre_explain_take(message, "task start", "task_start", &out->clue.task_start);
    rkre_explain_take(message, "task number", "task_number", &out->clue.task_number);
    add_progress(out);
    uint32_t status = add_status(message, "int status", "int_status");
    note_that(out, "last_block_finished", status & (RKRE_INT_DPU | RKRE_INT_PPU));
    EXPLAIN_NOTE(out, "log",
                 "The runtime prints this for any failed submit: a timeout, a signal, or a request "
                 "that the driver refused. The RKNPU lines in dmesg tell which.");
    return true;
}

static void add_elapsed(log_message *message, rkre_text *text)
{
    int64_t us;
    if (!rkre_explain_take(message, "elapsed time", NULL, &us) || us < 0)
        return;
    long long unit = us < 1000000 ? 1000 : 1000000, tenths = (us * 10 + unit / 2) / unit;
    rkre_text_printf(text, " after %lld.%lld %s", tenths / 10, tenths % 10,
                     unit == 1000 ? "ms" : "s");
}

static void explain_signal(log_message *message)
{
    rkre_explanation *out = message->out;
    out->kind = "interrupted";
    rkre_text_puts(&out->summary, "A signal interrupted the wait for the job");
    add_elapsed(message, &out->summary);
    rkre_text_puts(&out->summary, ". This is not a timeout.");
    EXPLAIN_NOTE(
        out, "cause",
        "-512 is ERESTARTSYS: the process got a signal or was ending (Ctrl-C, a timer, or a crash "
        "in another thread). Nothing points to a fault in the NPU or the program that it ran.");
    EXPLAIN_NOTE(out, "fix",
                 "Find what sent the signal. Block signals in the thread that submits, or use a "
                 "newer rknpu driver, whose wait they do not interrupt.");
}

static bool explain_wait(log_message *message)
{
    rkre_explanation *out = message->out;
    int64_t result = 0;
    rkre_explain_take(message, "ret", "ret", &result);
    if (result == -ERESTARTSYS || result == -EINTR) {
        explain_signal(message);
        return true;
    }
    rkre_text_puts(&out->summary, result < 0 && result != -ETIMEDOUT
                                      ? "The driver's wait for a job failed"
                                      : "A job timed out");
    add_elapsed(message, &out->summary);
    rkre_text_puts(&out->summary, ": the interrupt that ends it did not come.");
    add_flags(message);
    rkre_explain_take(message, "task counter", "task_counter", &out->clue.counter);
    add_progress(out);
    return true;
}

static bool explain_abort(log_message *message)
{
    int64_t result = 0;
    rkre_explain_take(message, "ret", "ret", &result);
    if (result == -ERESTARTSYS || result == -EINTR) {
        explain_signal(message);
        return true;
    }
    rkre_text *summary = &message->out->summary;
    rkre_text_puts(summary, "The driver dropped a job that had not run out of time");
    if (result < 0 && result > -200)
        rkre_text_printf(summary, ", with error %lld (%s)", (long long)-result,
                         strerror((int)-result));
    rkre_text_puts(summary, ". The line before it tells why.");
    return true;
}

static bool explain_interrupt(log_message *message)
{
    rkre_explanation *out = message->out;
    const char *core = strstr(message->before, "core ");
    int64_t mask = 0;
    if (core && core[5] >= '0' && core[5] <= '9')
        rkre_explain_int(out, "core", out->clue.core = core[5] - '0');
    bool unexpected = strcasestr(message->before, "invalid");
    if (unexpected)
        out->kind = "unexpected-interrupt";
    rkre_text_puts(&out->summary, unexpected
                                      ? "An interrupt came that was not the one the driver awaited."
                                      : "The state of the core when the driver gave up on a job.");
    uint32_t raw = add_status(message, "raw status", "raw_status");
    if (rkre_explain_take(message, "require mask", "mask", &mask) ||
        rkre_explain_take(message, "mask", "mask", &mask))
        EXPLAIN_NOTE(
            out, "status", "The awaited mask 0x%x %s.", (uint32_t)mask,
            mask == RKRE_INT_DPU ? "stands for the DPU's interrupt"
            : mask == RKRE_INT_PPU
                ? "stands for the PPU's interrupt"
                : "is neither 0x300 (the DPU) nor 0xc00 (the PPU); the status has to equal it");
    rkre_explain_take(message, "task counter", "task_counter", &out->clue.counter);
    /* The driver prints the whole register, whose upper bits are not the count. */
    if (out->clue.counter > 0)
        out->clue.counter &= message->soc->max_tasks_per_kick;
    add_progress(out);

    uint32_t last = raw & (RKRE_INT_DPU | RKRE_INT_PPU);
    bool awaited = last & mask && !unexpected;
    bool odd_mask = mask && mask != RKRE_INT_DPU && mask != RKRE_INT_PPU;
    note_that(out, "dma_error", raw & (DMA_READ_ERROR | DMA_WRITE_ERROR));
    note_that(out, "last_block_finished", last);
    note_that(out, "awaited_block_finished", awaited);
    note_that(out, "wrong_interrupt", !awaited && (last || unexpected || odd_mask));
    return true;
}

static bool explain_rocket(log_message *message)
{
    add_status(message, "RAW_STATUS", "raw_status");
    return true;
}

static bool explain_fault(log_message *message)
{
    rkre_explanation *out = message->out;
    uint64_t found;
    const char *digits = strcasestr(message->text, " at");
    const char *end = digits ? rkre_signed_digits(digits + strlen(" at"), 16, &found) : NULL;
    if (!end)
        return false;
    uint32_t address = (uint32_t)found;
    const char *access = strstr(end, "write") ? "write" : "read";
    rkre_explain_int(out, "address", out->clue.address = address);
    rkre_explain_string(out, "access", access);
    rkre_explain_fact(out, "page_offset", address % RKRE_PAGE);
    rkre_text_printf(&out->summary,
                     "The NPU tried to %s 0x%08x, where no buffer is mapped. The IOMMU stalls, and "
                     "the job hangs.",
                     access, address);
    return true;
}

static bool explain_queue(log_message *message)
{
    uint64_t mine = 0, attached = 0;
    bool both = rkre_line_number(message->before, "job iommu domain id", &mine) &&
                rkre_line_number(message->before, "dev iommu domain id", &attached);
    rkre_explain_fact(message->out, "job_domain", (int64_t)mine);
    rkre_explain_fact(message->out, "device_domain", (int64_t)attached);
    rkre_explain_int(message->out, "wrong_domain", both && mine != attached);
    return true;
}

static bool explain_allocation(log_message *message)
{
    int64_t size, flags;
    if (!rkre_explain_take(message, "size", "size", &size))
        return true;
    rkre_text *text = rkre_explain_note(message->out, "buffer");
    rkre_text_printf(text, "%lld bytes (%lld MiB)", (long long)size, (long long)size / (1 << 20));
    if (rkre_explain_take(message, "flags", "flags", &flags) && flags & RKRE_MEM_KERNEL_MAPPING)
        rkre_text_puts(text, ", with a kernel mapping, as for task records");
    rkre_text_puts(text, size > INT32_MAX
                             ? ". That is over half of the 4 GiB that one IOMMU domain can address."
                             : ".");
    return true;
}

log_decoder *rkre_explain_decoder(const char *name)
{
    static const struct {
        const char *name;
        log_decoder *decode;
    } decoders[] = {
        {"submit", explain_submit},
        {"wait", explain_wait},
        {"abort", explain_abort},
        {"interrupt", explain_interrupt},
        {"rocket", explain_rocket},
        {"fault", explain_fault},
        {"queue", explain_queue},
        {"allocation", explain_allocation},
        {"overflow", rkre_explain_overflow},
    };
    for (size_t i = 0; i < RKRE_COUNT(decoders); i++)
        if (strcmp(name, decoders[i].name) == 0)
            return decoders[i].decode;
    return NULL;
}
