/* Messages about a job that did not finish: the runtime's, the drivers' and the IOMMU's. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "lint/explain/message.h"
#include "lint/lint.h"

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

static void add_hazards(rkre_explanation *out, const char *const *names)
{
    for (; *names; names++) {
        const rkre_rule *rule = rkre_rule_named(*names);
        if (rule)
            EXPLAIN_NOTE(out, "check", "%s [%s]", rule->summary, rule->name);
    }
}

void rkre_explain_stall(rkre_explanation *out, int64_t counter)
{
    static const char *const first[] = {"missing-trailer", "target-mismatch", "wrong-soc",
                                        "subcore-slots",   "core-pointer",    NULL};
    static const char *const later[] = {"missing-link", "link-amount", "lut-pingpong", NULL};
    static const char *const any[] = {"unmapped-address",
                                      "buffer-overrun",
                                      "stale-geometry",
                                      "reader-unfed",
                                      "operand-unfed",
                                      "size-e",
                                      NULL};
    if (counter <= 0)
        add_hazards(out, first);
    if (counter != 0)
        add_hazards(out, later);
    add_hazards(out, any);
    EXPLAIN_NOTE(out, "next",
                 "Record the program with rkre trace; rkre lint checks all of these, and "
                 "rkre explain --capture names the task.");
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
    rkre_text_printf(&message->out->summary, " It was running the operator %s.", name);
}

static bool explain_submit(log_message *message)
{
    rkre_explanation *out = message->out;
    if (!rkre_explain_take(message, "task counter", "task_counter", &out->clue.counter) &&
        message->text[strlen("failed to submit")] != '!')
        return false;
    add_operator(message);
    add_flags(message);
    rkre_explain_take(message, "task start", "task_start", &out->clue.task_start);
    rkre_explain_take(message, "task number", "task_number", &out->clue.task_number);
    add_progress(out);
    uint32_t status = add_status(message, "int status", "int_status");
    if (status & (RKRE_INT_DPU | RKRE_INT_PPU)) {
        EXPLAIN_NOTE(
            out, "cause",
            "A last block did finish, so the task itself can run. The driver gave up for another "
            "reason: a signal, a reset for another job, or an interrupt that came late or was not "
            "the awaited one. "
            "The status can also be left from an earlier run of the same task.");
        add_hazards(out, (const char *const[]){"interrupt-mask", NULL});
        EXPLAIN_NOTE(out, "next", "The RKNPU lines in dmesg tell which.");
    } else {
        EXPLAIN_NOTE(
            out, "cause",
            "The runtime prints this for any failed submit: a timeout, a signal, or a request that "
            "the driver refused. The RKNPU lines in dmesg tell which.");
        rkre_explain_stall(out, out->clue.counter);
    }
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
    rkre_text_reset(&out->summary);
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
    rkre_explain_stall(out, out->clue.counter);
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
    if (!strcasestr(message->text, "raw status"))
        return false;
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

    if (raw & (DMA_READ_ERROR | DMA_WRITE_ERROR)) {
        add_hazards(out, (const char *const[]){"unmapped-address", "buffer-overrun", NULL});
    } else if (raw & mask & (RKRE_INT_DPU | RKRE_INT_PPU) && !unexpected) {
        EXPLAIN_NOTE(
            out, "cause",
            "The awaited block has finished a task, but the driver saw no interrupt for the job: "
            "a later task stalled, or the interrupt is not reaching the CPU.");
        rkre_explain_stall(out, RKRE_MAX(out->clue.counter, 1));
    } else if (raw & (RKRE_INT_DPU | RKRE_INT_PPU) || unexpected ||
               (mask != RKRE_INT_DPU && mask != RKRE_INT_PPU)) {
        add_hazards(out, (const char *const[]){"interrupt-mask", NULL});
    } else {
        rkre_explain_stall(out, out->clue.counter);
    }
    return true;
}

/* The same message, quoted without its start. */
static bool explain_raw_status(log_message *message)
{
    uint64_t status;
    return !strcasestr(message->before, "irq status") &&
           rkre_line_number(message->text, "raw status", &status) && explain_interrupt(message);
}

static bool explain_rocket(log_message *message)
{
    add_status(message, "RAW_STATUS", "raw_status");
    add_hazards(message->out, (const char *const[]){"rocket-pooling", NULL});
    rkre_explain_stall(message->out, 0);
    return true;
}

/* Other devices have the same IOMMU and print the same line. */
static bool is_npu_iommu(const char *before)
{
    static const char *const places[] = {"fdab", "fdac", "fdad", "fde4", "2770"};
    const char *name = strstr(before, ".iommu");
    if (!name || name - before < 8)
        return true;
    for (size_t i = 0; i < RKRE_COUNT(places); i++)
        if (strncmp(name - 8, places[i], 4) == 0)
            return true;
    return false;
}

static bool explain_fault(log_message *message)
{
    rkre_explanation *out = message->out;
    uint64_t found;
    const char *end = rkre_signed_digits(message->text + strlen("Page fault at"), 16, &found);
    if (!end || !strstr(end, "of type"))
        return false;
    uint32_t address = (uint32_t)found;
    if (!is_npu_iommu(message->before)) {
        out->kind = "other-iommu-fault";
        rkre_text_puts(&out->summary,
                       "A page fault in the IOMMU of another device, not the NPU's.");
        return true;
    }
    const char *access = strstr(end, "write") ? "write" : "read";
    rkre_explain_int(out, "address", out->clue.address = address);
    rkre_explain_string(out, "access", access);
    rkre_text_printf(&out->summary,
                     "The NPU tried to %s 0x%08x, where no buffer is mapped. The IOMMU stalls, and "
                     "the job hangs.",
                     access, address);
    if (address < RKRE_PAGE * 16)
        EXPLAIN_NOTE(out, "cause",
                     "So low an address is usually an offset that was never relocated, or an "
                     "operand that is "
                     "enabled while its address is 0.");
    else if (address % RKRE_PAGE < 256)
        EXPLAIN_NOTE(out, "cause",
                     "It is at the start of a page, as when an access runs off the end of the "
                     "buffer before it.");
    add_hazards(out, (const char *const[]){"unmapped-address", "buffer-overrun", NULL});
    return true;
}

static bool explain_queue(log_message *message)
{
    uint64_t mine, attached;
    if (rkre_line_number(message->before, "job iommu domain id", &mine) &&
        rkre_line_number(message->before, "dev iommu domain id", &attached) && mine != attached)
        EXPLAIN_NOTE(message->out, "cause",
                     "The job is of IOMMU domain %lld, but domain %lld is attached, so it cannot "
                     "see its buffers.",
                     (long long)mine, (long long)attached);
    rkre_explain_int(message->out, "wrong_domain", message->out->note_count > 0);
    return strstr(message->text, "commit elapse");
}

static bool is_from_rknpu(log_message *message)
{
    return strcasestr(message->before, "rknpu");
}

const log_kind rkre_job_messages[] = {
    {"failed to submit", "submit-failed", explain_submit, "The runtime's submit failed.", NULL,
     NULL},
    {"failed to wait job", "timeout", explain_wait, NULL, NULL, NULL},
    {"job abort", "job-abort", explain_abort, NULL, NULL, NULL},
    {"irq status", "core-state", explain_interrupt, NULL, NULL, NULL},
    {"raw status", "core-state", explain_raw_status, NULL, NULL, NULL},
    {"NPU job timed out", "rocket-timeout", explain_rocket,
     "rocket reset the NPU after a job ran for 500 ms. The program is told that the job succeeded, "
     "so its outputs are stale.",
     NULL, NULL},
    {"Page fault at", "iommu-fault", explain_fault, NULL, NULL, NULL},
    {"wait_count:", "job-overdue", explain_queue,
     "A job is overdue. The driver waits up to three times its timeout while it is queued or has "
     "just started.",
     NULL, NULL},
    {"soft reset", "reset", is_from_rknpu,
     "The driver reset every core, as it does after each timeout.",
     "It is a consequence. Jobs of other processes fail with it, and many timeouts in a row can "
     "leave the IOMMU broken until a reboot.",
     NULL},
    {"job commit failed", "never-started", NULL, "The job timed out without ever being started.",
     "Its cores were held by another job that hung, or its core mask (5 or 6) is one that the "
     "driver cannot start.",
     "Look for an earlier timeout. Use one core, cores 0 and 1, or all cores."},
    {0},
};
