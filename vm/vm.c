/* One run of the machine: carries the program's streams and the kernel's log, and serves the NPU.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/file.h"
#include "core/init_wire.h"
#include "core/util.h"
#include "vm/machine.h"

enum {
    KEPT_LINES = 50,
    LINE_BYTES = 256,
    RUNNING = -2,
};

typedef struct message {
    rkre_init_frame frame;
    char bytes[RKRE_FRAME_MAX_SIZE];
} message;

typedef struct machine {
    const rkre_vm_options *options;
    rkre_vm_shares shares;
    rkre_qemu qemu;
    rkre_vm_npu *npu;
    int status;
    bool started, input_open;
    message in, out; /* to the program, and from it */
    size_t in_sent, in_size, out_size;
    char line[LINE_BYTES], lines[KEPT_LINES][LINE_BYTES];
    size_t line_length, line_count;
    char cause[LINE_BYTES]; /* the first line that says why the machine ends */
} machine;

static void tell_of_kernel(const machine *vm, const char *reason)
{
    const rkre_vdriver_options *told = &vm->options->npu;
    if (told->log)
        told->log(told->context,
                  &(rkre_fault){RKRE_FAULT_DRIVER, -1, -1, -1, NULL, reason, reason});
}

static void take_line(machine *vm, const char *line)
{
    static const char *const endings[] = {RKRE_INIT_FAILED, "Unable to handle kernel",
                                          "kernel BUG at", "Internal error:", "Kernel panic"};
    /* What Linux says of the IOMMU's commands, which vm/npu.c leaves unanswered. */
    if (!*line || (strstr(line, "rk_iommu ") && strstr(line, " request timed out")))
        return;
    /* A pipe or a terminal cannot be emptied, and need not be. */
    if (!vm->line_count && vm->options->console)
        (void)!ftruncate(fileno(vm->options->console), 0);
    snprintf(vm->lines[vm->line_count++ % KEPT_LINES], LINE_BYTES, "%s", line);
    if (vm->options->console) {
        fprintf(vm->options->console, "%s\n", line);
        fflush(vm->options->console);
    }
    for (size_t i = 0; i < RKRE_COUNT(endings) && !*vm->cause; i++)
        if (strstr(line, endings[i]))
            snprintf(vm->cause, sizeof vm->cause, "%s", strstr(line, endings[i]));
    const char *warning = strstr(line, "WARNING: ");
    if (warning && strstr(warning, "CPU")) {
        char reason[LINE_BYTES + 32];
        snprintf(reason, sizeof reason, "the kernel logged %s", warning);
        tell_of_kernel(vm, reason);
    }
}

/* False once QEMU is gone. */
static bool read_console(machine *vm)
{
    rkre_text *text = &vm->qemu.console;
    bool alive = rkre_qemu_read_console(&vm->qemu);
    for (size_t i = 0; i < text->length; i++) {
        if (text->bytes[i] == '\n') {
            vm->line[vm->line_length] = '\0';
            vm->line_length = 0;
            take_line(vm, vm->line);
        } else if (text->bytes[i] != '\r' && vm->line_length < LINE_BYTES - 1) {
            vm->line[vm->line_length++] = text->bytes[i];
        }
    }
    text->length = 0;
    return alive;
}

static int take_frame(machine *vm, rkre_error *err)
{
    const message *it = &vm->out;
    if (it->frame.kind == RKRE_FRAME_STATUS) {
        vm->status = (unsigned char)it->bytes[0];
    } else if (it->frame.kind == RKRE_FRAME_STARTED) {
        vm->started = true;
        if (!it->bytes[0])
            tell_of_kernel(vm, "no driver has bound the NPU; see --module, --driver and --console");
    } else if (rkre_file_write_all(it->frame.kind == RKRE_FRAME_OUTPUT ? 1 : 2, it->bytes,
                                   it->frame.size) < 0) {
        return rkre_fail_errno(err, "cannot pass on the program's output");
    }
    return 0;
}

static int read_port(machine *vm, rkre_error *err)
{
    const size_t header = sizeof vm->out.frame;
    while (vm->status == RUNNING) {
        size_t size = vm->out_size < header ? header : header + vm->out.frame.size;
        if (size > sizeof vm->out)
            return rkre_fail(err, "the machine sent what rkre-init would not");
        ssize_t count = recv(vm->qemu.fds[RKRE_QEMU_PORT], (char *)&vm->out + vm->out_size,
                             size - vm->out_size, MSG_DONTWAIT);
        if (count <= 0)
            break;
        vm->out_size += (size_t)count;
        if (vm->out_size >= header && vm->out_size == header + vm->out.frame.size) {
            vm->out_size = 0;
            return take_frame(vm, err) < 0 ? -1 : 1;
        }
    }
    return 0;
}

static void read_input(machine *vm, bool readable)
{
    ssize_t count = readable ? read(0, vm->in.bytes, sizeof vm->in.bytes) : 0;
    vm->in.frame = (rkre_init_frame){RKRE_FRAME_INPUT, (uint32_t)RKRE_MAX(count, 0)};
    vm->in_size = sizeof vm->in.frame + vm->in.frame.size;
    vm->in_sent = 0;
    vm->input_open = count > 0;
}

static void send_input(machine *vm)
{
    ssize_t count = send(vm->qemu.fds[RKRE_QEMU_PORT], (char *)&vm->in + vm->in_sent,
                         vm->in_size - vm->in_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    vm->in_sent += (size_t)RKRE_MAX(count, 0);
}

/* Returns the program's status, or -1. */
static int serve(machine *vm, rkre_error *err)
{
    /* Reading a terminal from the background would stop us. */
    vm->input_open = true;
    if (isatty(0) && tcgetpgrp(0) != getpgrp())
        read_input(vm, false);
    for (bool alive = true; vm->status == RUNNING;) {
        bool sending = vm->started && vm->in_sent < vm->in_size;
        struct pollfd ready[] = {
            {vm->started && vm->input_open && !sending ? 0 : -1, POLLIN, 0},
            {vm->qemu.fds[RKRE_QEMU_PORT], (short)(POLLIN | (sending ? POLLOUT : 0)), 0},
            {vm->qemu.fds[RKRE_QEMU_CONSOLE], POLLIN, 0},
        };
        struct timespec pause = {.tv_nsec = rkre_vm_npu_poll(vm->npu)};
        ppoll(ready, RKRE_COUNT(ready), &pause, NULL);
        if (ready[0].revents)
            read_input(vm, true);
        else if (sending)
            send_input(vm);
        if (ready[2].revents || vm->qemu.console.length)
            alive = read_console(vm);
        int frames = ready[1].revents ? read_port(vm, err) : 0;
        if (frames < 0)
            return -1;
        if (!alive && !frames)
            return rkre_fail(err, "the machine stopped before the program had ended");
        if (vm->status == RUNNING && rkre_qemu_is_overdue(&vm->qemu))
            return rkre_fail(err, "the %s after %u s; see --timeout",
                             vm->started ? "program was still running" : "kernel was still booting",
                             vm->options->timeout_s);
    }
    read_console(vm);
    return vm->status;
}

/* Puts what the kernel, init or QEMU said in place of a failure that names no cause. */
static void explain(const machine *vm, rkre_text *last_lines, rkre_error *err)
{
    char said[LINE_BYTES] = "";
    bool by_init = strncmp(vm->cause, RKRE_INIT_FAILED, strlen(RKRE_INIT_FAILED)) == 0;
    if (by_init)
        rkre_error_set(err, "%s", vm->cause + strlen(RKRE_INIT_FAILED));
    else if (*vm->cause)
        rkre_error_set(err, "the kernel crashed: %s", vm->cause);
    else if (!vm->line_count && pread(vm->qemu.fds[RKRE_QEMU_ERRORS], said, sizeof said - 1, 0) > 0)
        rkre_error_set(err, "%.*s", (int)strcspn(said, "\n"), said);
    if (by_init && vm->started)
        return;
    size_t first = vm->line_count - RKRE_MIN(vm->line_count, KEPT_LINES);
    for (size_t i = first; i < vm->line_count; i++) {
        rkre_text_safe(last_lines, vm->lines[i % KEPT_LINES]);
        rkre_text_puts(last_lines, "\n");
    }
}

static int start(machine *vm, rkre_kernel *kernel, const rkre_dict *dict, rkre_error *err)
{
    const rkre_vm_options *options = vm->options;
    const int *fds = vm->qemu.fds;
    if (rkre_qemu_prepare(&vm->qemu, options, err) < 0 ||
        rkre_vm_find_shares(options, &vm->shares, err) < 0 ||
        rkre_vm_write_initrd(fds[RKRE_QEMU_INITRD], kernel, options, &vm->shares, err) < 0 ||
        rkre_vm_write_tree(fds[RKRE_QEMU_TREE], rkre_dict_soc(dict), options, err) < 0)
        return -1;
    if (rkre_file_write_all(fds[RKRE_QEMU_KERNEL], kernel->image.bytes, kernel->image.length) < 0)
        return rkre_fail_errno(err, "cannot start the machine");
    vm->npu = rkre_vm_npu_create(&vm->qemu, dict, options, err);
    return vm->npu ? rkre_qemu_start(&vm->qemu, options, &vm->shares, err) : -1;
}

int rkre_vm_run(rkre_kernel *kernel, const rkre_dict *dict, const rkre_vm_options *options,
                rkre_text *last_lines, rkre_error *err)
{
    machine *vm = calloc(1, sizeof *vm);
    if (!vm)
        return rkre_fail_memory(err);
    vm->options = options;
    vm->status = RUNNING;
    int status = start(vm, kernel, dict, err);
    if (status == 0 && (status = serve(vm, err)) < 0)
        explain(vm, last_lines, err);
    if (rkre_vm_npu_finish(vm->npu, status < 0 ? NULL : err) < 0)
        status = -1;
    rkre_qemu_free(&vm->qemu);
    free(vm);
    return status;
}
