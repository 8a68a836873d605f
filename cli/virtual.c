#include "cli/virtual.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/members.h"
#include "core/util.h"
#include "device/bridge.h"
#include "npu/server.h"

enum {
    MAX_SKIP_PAGES = 1 << 19,
};

const cli_option cli_virtual_options[] = {
    {"driver", 0, "NAME", "rknpu (the default) or rocket"},
    {"driver-version", 0, "X.Y.Z", "rknpu's, 0.9.8 by default; or 1.1 to 1.5 for a patched rocket"},
    {"dma-heap", 0, NULL, "rknpu is /dev/rknpu, not a DRM device, and has no IOMMU"},
    {"iommu", 0, NULL, "/dev/rknpu has an IOMMU, and so refuses the vendor runtime's buffers"},
    {"fences", 0, NULL, "rknpu was built with fences"},
    {"no-iommu", 0, NULL, "rknpu has no IOMMU, and so only domain 0"},
    {"gki", 0, NULL, "rknpu is a GKI build, which ignores a domain's id"},
    {"rkopnu", 0, NULL, "rknpu is rkopnu, which starts one core of a job"},
    {"no-compute", 0, NULL, "complete jobs without executing them"},
    {"strict-cache", 0, NULL, "the NPU sees only what was synced"},
    {"skip-pages", 0, "N", "move every buffer by N pages"},
    {0},
};

int cli_virtual_device(const cli_args *args, rkre_vdriver_options *options, rkre_error *err)
{
    int64_t pages = 0;
    int driver = cli_choice(args, "driver", (const char *const[]){"rknpu", "rocket", NULL}, err);
    if (driver < 0 || cli_int(args, "skip-pages", 0, MAX_SKIP_PAGES, &pages, err) < 0)
        return -1;
    *options = (rkre_vdriver_options){
        .driver = (rkre_driver)driver,
        .no_compute = cli_flag(args, "no-compute"),
        .strict_cache = cli_flag(args, "strict-cache"),
        .dma_heap = cli_flag(args, "dma-heap"),
        .fences = cli_flag(args, "fences"),
        .no_iommu =
            cli_flag(args, "no-iommu") || (cli_flag(args, "dma-heap") && !cli_flag(args, "iommu")),
        .gki = cli_flag(args, "gki"),
        .rkopnu = cli_flag(args, "rkopnu"),
        .skip_pages = (uint32_t)pages,
    };
    if (!(options->soc = cli_soc(args, err)))
        return -1;
    if (cli_flag(args, "iommu") && cli_flag(args, "no-iommu"))
        return rkre_fail(err, "give --iommu or --no-iommu, not both");
    static const char *const for_rknpu[] = {"dma-heap", "fences", "no-iommu", "gki", "rkopnu"};
    for (size_t i = 0; driver == RKRE_DRIVER_ROCKET && i < RKRE_COUNT(for_rknpu); i++)
        if (cli_flag(args, for_rknpu[i]))
            return rkre_fail(err, "--%s is for rknpu, not rocket", for_rknpu[i]);
    return rkre_vdriver_parse_version(options->driver, cli_value(args, "driver-version"),
                                      &options->version, err);
}

/* Signals that another process sends us are meant for the program. The terminal's reach it anyway.
 * We outlive it in both cases, to remove the device. */
static int wait_passing_signals(pid_t program, const sigset_t *signals)
{
    for (;;) {
        siginfo_t ended = {0}, signal;
        if (waitid(P_PID, (id_t)program, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
            return rkre_launch_wait(program);
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code <= 0)
            kill(program, signal.si_signo);
    }
}

static int run_in_foreground(const rkre_launch *launch, rkre_error *err)
{
    const int passed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < RKRE_COUNT(passed); i++)
        sigaddset(&signals, passed[i]);
    /* Were it inherited as ignored, the program's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    /* For good: one that comes as the program ends must not keep us from cleaning up. */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pid_t program = rkre_launch_start(launch, err);
    return program < 0 ? -1 : wait_passing_signals(program, &signals);
}

/* A call that gets past the preloads meets a socket or the real machine, and fails with no hint. */
static void explain_failure(const rkre_vserver *server, const rkre_vdriver_options *options)
{
    const char *call = rkre_vserver_missing_call(server);
    if (!call)
        return;
    cli_note("the program failed, and no %s of it reached the virtual %s; if it made one, it %sgot "
             "past the preloads, as inline system calls, RTLD_DEEPBIND and dlmopen do",
             call, rkre_driver_names[options->driver],
             strcmp(call, "open") == 0 ? "wants another --driver, or " : "");
}

static int run_on_device(const rkre_dict *dict, const rkre_vdriver_options *options,
                         rkre_launch launch, rkre_error *err)
{
    rkre_vdriver *driver = rkre_vdriver_create(dict, options, err);
    rkre_vserver *server = driver ? rkre_vserver_start(driver, err) : NULL;
    int status = -1;
    if (server) {
        launch.virtual_root = rkre_vserver_root(server);
        status = run_in_foreground(&launch, err);
        if (status > 0 && status != 128 + SIGINT && status != 128 + SIGTERM)
            explain_failure(server, options);
    }
    rkre_vserver_stop(server);
    rkre_vdriver_free(driver);
    return status;
}

static int run_virtually(const cli_args *args, const rkre_launch *launch, rkre_error *err)
{
    rkre_vdriver_options options;
    if (cli_virtual_device(args, &options, err) < 0)
        return -1;
    bool needs_dict = !options.no_compute || cli_flag(args, "lint") || cli_flag(args, "dict");
    rkre_dict *dict = needs_dict ? cli_dict(args, err) : NULL;
    if (needs_dict && !dict)
        return -1;
    cli_watch *watch = cli_watch_create(args, dict, &options, err);
    int status =
        watch ? cli_watch_finish(watch, run_on_device(dict, &options, *launch, err), err) : -1;
    rkre_dict_free(dict);
    return status;
}

static int run_on_bridge(rkre_device *device, rkre_vdriver_options *options,
                         const rkre_launch *launch, cli_watch *watch, rkre_error *err)
{
    const rkre_device_info *info = rkre_device_about(device);
    rkre_bridge *bridge = rkre_bridge_create(device, &options->model, err);
    if (!bridge)
        return -1;
    options->lower = rkre_bridge_lower(bridge);
    int status = run_on_device(info->dict, options, *launch, err);
    uint64_t pooled = rkre_bridge_pooled(bridge);
    if (pooled)
        cli_note("%" PRIu64 " pooling task%s ran on the software NPU, as this rocket cannot wait "
                 "for the PPU",
                 pooled, rkre_plural(pooled));
    else
        cli_watch_set_oracle(watch, info->oracle);
    rkre_bridge_free(bridge);
    return status;
}

int cli_run_bridged(const cli_args *args, const rkre_launch *launch, const char *path,
                    rkre_error *err)
{
    rkre_vdriver_options options;
    for (const cli_option *option = cli_virtual_options; option->name; option++)
        if (cli_flag(args, option->name) && strcmp(option->name, "driver-version") != 0)
            return rkre_fail(err, "--%s is for the virtual NPU, not %s", option->name, path);
    if (cli_virtual_device(args, &options, err) < 0)
        return -1;
    rkre_device_options wanted = {.path = path,
                                  .dict_folder = cli_value(args, "dict"),
                                  .soc = cli_flag(args, "soc") ? options.soc : NULL};
    rkre_device *device = rkre_device_open(&wanted, err);
    if (!device)
        return -1;
    const rkre_device_info *info = rkre_device_about(device);
    options.soc = info->soc;
    options.fences = true;
    cli_watch *watch = cli_watch_create(args, info->dict, &options, err);
    int status = -1;
    if (watch)
        status = cli_watch_finish(watch, run_on_bridge(device, &options, launch, watch, err), err);
    rkre_device_free(device);
    return status;
}

int cli_run_program(const cli_args *args, const rkre_launch *launch, bool virtual_npu,
                    rkre_error *err)
{
    if (virtual_npu)
        return run_virtually(args, launch, err);
    const cli_option *const tables[] = {cli_virtual_options, cli_watch_options};
    for (size_t i = 0; i < RKRE_COUNT(tables); i++)
        for (const cli_option *option = tables[i]; option->name; option++)
            if (cli_flag(args, option->name))
                return rkre_fail(err, "--%s is for the virtual NPU; add --virtual", option->name);
    return run_in_foreground(launch, err);
}
