/* Messages about everything before a job: the device, memory, versions and arguments. */
#include <errno.h>
#include <string.h>

#include "lint/explain/message.h"

static bool explain_errno(log_message *message)
{
    static const struct {
        int number;
        const char *cause, *fix;
    } known[] = {
        {EFAULT,
         "EFAULT here means that the IOMMU domain has no room: each has 4 GiB of addresses, "
         "however much RAM there is.",
         "Use a smaller model, or a driver from 0.9.6 on and a runtime that spreads its buffers "
         "over several domains."},
        {ENOMEM,
         "ENOMEM: the kernel has no pages left for it, or the domain has no addresses left for an "
         "imported buffer.",
         "Free memory. Without an IOMMU, enlarge the CMA pool."},
        {EINVAL,
         "EINVAL: the size is 0, the IOMMU domain is not valid, or no contiguous block was free. "
         "Without an IOMMU every buffer must be contiguous.",
         "Check dmesg for \"non-iommu mode\", and enable the NPU's IOMMU in the device tree."},
        {EMFILE,
         "EMFILE: the runtime keeps one file descriptor per buffer, and a large model has more "
         "than 1024.",
         "Raise the limit, as with ulimit -n 65536."},
        {EACCES, "EACCES: the call is not allowed on this node for this user.",
         "Join the video and render groups, or use the card node."},
    };
    int64_t number;
    if (!rkre_explain_take(message, "errno", "errno", &number))
        return true;
    for (size_t i = 0; i < RKRE_COUNT(known); i++) {
        if (known[i].number != number)
            continue;
        EXPLAIN_NOTE(message->out, "cause", "%s", known[i].cause);
        EXPLAIN_NOTE(message->out, "fix", "%s", known[i].fix);
    }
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

const log_kind rkre_setup_messages[] = {
    {"failed to allocate handle", "create-failed", explain_errno,
     "The driver could not create a buffer.", NULL, NULL},
    {"failed to convert handle", "export-failed", explain_errno,
     "A buffer could not be given a file descriptor.", NULL, NULL},
    {"failed to convert fd", "import-failed", explain_errno,
     "A dma-buf could not be mapped for the NPU.", NULL, NULL},
    {"failed to malloc npu memory", "out-of-npu-memory", explain_allocation,
     "The runtime could not get a buffer. The errno on the line before tells why.", NULL, NULL},
    {"failed to open rknpu module", "no-device", NULL, "The runtime found no rknpu device.",
     "The kernel lacks the rknpu driver (mainline has rocket, which librknnrt cannot use), the NPU "
     "is off in the device tree, or the node is hidden from this user or container.",
     "Look for RKNPU in dmesg, and check access to /dev/dri. With no board, use rkre run."},
    {"Invalid RKNN model version", "model-too-new", NULL,
     "The model's file format is newer than this librknnrt.", NULL,
     "Use the runtime of the toolkit release that converted the model."},
    {"but current platform is", "wrong-platform", NULL, "The model was compiled for another SoC.",
     "A model holds register commands, and the SoCs have different registers.",
     "Convert it again with this SoC as target_platform."},
    {"driver version is too low", "old-driver", NULL, "The runtime wants a newer rknpu driver.",
     "Drivers before 0.9.6 have one IOMMU domain, so all buffers must fit in 4 GiB.",
     "Update the kernel's rknpu driver."},
    {"unavailable core mask", "bad-core-mask", NULL,
     "The core mask names a core that this SoC lacks.",
     "The RK3588 has three cores, the RK3576 two, and the others one.",
     "Use mask 0 to let the driver choose."},
    {"invalid rknpu core mask", "bad-core-mask", NULL,
     "The core mask names a core that this SoC lacks.",
     "The RK3588 has three cores, the RK3576 two, and the others one.",
     "Use mask 0 to let the driver choose."},
    {"invalid rknpu task number", "no-tasks", NULL, "A submit had a task_number of 0.", NULL,
     "Set it even on a multi-core SoC, where the range itself comes from subcore_task."},
    {"failed to switch iommu domain", "domain-switch", NULL,
     "The driver could not attach another IOMMU domain.",
     "One domain is attached at a time, and work in the old one did not end within 6 s. An earlier "
     "job has probably hung.",
     "Look for an earlier timeout."},
    {"please enable rknpu fence config", "no-fences", NULL,
     "The submit asked for a fence, and this kernel was built without them.", NULL,
     "Clear the fence flags, or build the driver with CONFIG_ROCKCHIP_RKNPU_FENCE."},
    {"using non-iommu mode", "no-iommu", NULL, "The NPU runs without its IOMMU.",
     "Every buffer must then be physically contiguous, so large models fail to load, and a bad "
     "address reaches any memory.",
     "Enable the NPU's IOMMU in the device tree, or enlarge the CMA pool."},
    {".npu: can't request region for resource", "shared-region", NULL,
     "Harmless: boards that work print this at boot.",
     "The IOMMU's registers lie inside the NPU's range and are already claimed, so the driver maps "
     "the range anyway.",
     NULL},
    {"MMU_DTE_ADDR is not functioning", "iommu-reset", NULL, "An IOMMU did not answer its reset.",
     "It is stalled on an earlier fault, or has no clock or power.",
     "If it follows a timeout, reload the driver or reboot."},
    {"< model input size", "short-input", NULL,
     "The input buffer is smaller than the model's input tensor.",
     "The size is in bytes of the type that the call names, so a factor of 2 or 4 points to a "
     "wrong type.",
     NULL},
    {0},
};
