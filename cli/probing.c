#include "cli/probing.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/virtual.h"
#include "core/util.h"
#include "device/device.h"
#include "formats/rknn.h"

enum {
    DEFAULT_TIMEOUT_S = 600,
    MAX_TIMEOUT_S = 1 << 24,
};

const cli_option cli_probing_options[] = {
    {"runtime", 0, "LIB", "your librknnrt.so"},
    {"fill", 0, "HOW", "operands: random (the default), index or zero"},
    {"seed", 0, "N", "of everything random; 1 by default"},
    {"keep", 0, "WHAT", "words, or buffers too"},
    {"device", 0, "PATH", "virtual (the default), or a board's node, or auto"},
    {"driver-version", 0, "X.Y.Z", "the version that the virtual rknpu reports"},
    {"dma-heap", 0, NULL, "the virtual rknpu is /dev/rknpu"},
    {"strict-cache", 0, NULL, "the virtual NPU sees only what was synced"},
    {"skip-pages", 0, "N", "move every buffer of the virtual NPU by N pages"},
    {"timeout", 0, "SECONDS", "give up on a shape; 600 by default, 0 for never"},
    {"verbose", 'v', NULL, "show what the runtime prints"},
    {0},
};

static atomic_int caught;

static void catch (int signal)
{
    caught = signal;
}

/* A second interrupt is not caught. A closed pipe may be written to again meanwhile. */
static void catch_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < RKRE_COUNT(signals); i++) {
        struct sigaction before, action = {.sa_handler = catch, .sa_flags = SA_RESTART};
        action.sa_flags |= signals[i] == SIGINT ? SA_RESETHAND : 0;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

void cli_probing_finish(cli_probing *probing)
{
    rkre_dict_free(probing->dict);
    if (!caught)
        return;
    fflush(stdout);
    signal(caught, SIG_DFL);
    raise(caught);
}

/* The runtime finds the node by itself. The path says that hardware is meant, and which. */
static int use_board(const cli_args *args, const char *path, cli_probing *probing, rkre_error *err)
{
    static const char *const virtual_only[] = {"no-compute", "driver",       "driver-version",
                                               "dma-heap",   "strict-cache", "skip-pages"};
    for (size_t i = 0; i < RKRE_COUNT(virtual_only); i++)
        if (cli_flag(args, virtual_only[i]))
            return rkre_fail(err, "--%s is for the virtual NPU, not %s", virtual_only[i], path);
    rkre_device_options wanted = {.path = path, .dict_folder = cli_value(args, "dict")};
    if (cli_flag(args, "soc"))
        wanted.soc = probing->options.device.soc;
    rkre_device *device = rkre_device_open(&wanted, err);
    if (!device)
        return -1;
    const rkre_device_info *about = rkre_device_about(device);
    probing->oracle = about->oracle;
    probing->options.device.soc = about->soc;
    probing->options.device.driver = about->driver;
    probing->options.device.no_compute = false;
    probing->options.on_board = true;
    rkre_device_free(device);
    return 0;
}

/* A model that rkre cannot read is left to the runtime. */
static void take_soc_of_model(const cli_args *args, rkre_vdriver_options *device)
{
    rkre_error why;
    const char *path = cli_flag(args, "soc") ? NULL : cli_value(args, "model");
    rkre_rknn *model = path ? rkre_rknn_open(path, &why) : NULL;
    if (model && model->soc)
        device->soc = model->soc;
    rkre_rknn_free(model);
}

int cli_probing_read(const cli_args *args, bool computes, bool words_only, cli_probing *probing,
                     rkre_error *err)
{
    int64_t seed = 1, timeout = DEFAULT_TIMEOUT_S;
    int fill, keep;
    *probing = (cli_probing){.oracle = RKRE_ORACLE_MODEL};
    if ((fill = cli_choice(args, "fill", rkre_fill_names, err)) < 0 ||
        (keep = cli_choice(args, "keep", (const char *const[]){"words", "buffers", NULL}, err)) <
            0 ||
        cli_int(args, "seed", 0, INT64_MAX, &seed, err) < 0 ||
        cli_int(args, "timeout", 0, MAX_TIMEOUT_S, &timeout, err) < 0 ||
        cli_virtual_device(args, &probing->options.device, err) < 0)
        return -1;
    probing->fill = (rkre_fill)fill;
    probing->seed = (uint64_t)seed;
    rkre_prober_options *options = &probing->options;
    options->runtime = cli_value(args, "runtime");
    options->words_only =
        cli_flag(args, "keep") ? keep == 0 : words_only && fill != RKRE_FILL_INDEX;
    options->verbose = cli_flag(args, "verbose");
    options->timeout_s = (unsigned)timeout;
    options->device.no_compute = !computes;
    options->stop = &caught;
    catch_signals();

    const char *path = cli_value(args, "device");
    if (path && strcmp(path, "virtual") != 0)
        return use_board(args, path, probing, err);
    take_soc_of_model(args, &options->device);
    if (!computes && !cli_flag(args, "dict"))
        return 0;
    options->dict = probing->dict =
        rkre_dict_load(options->device.soc, cli_value(args, "dict"), err);
    return probing->dict ? 0 : -1;
}
