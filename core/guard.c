#include "core/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/map.h"
#include "core/util.h"

enum {
    UNUSED,
    INPUT,
    OUTPUT,
    STANDARD_OUTPUT,
};

/* The signal handler walks these without a lock, so they are reused and never freed. */
typedef struct temporary {
    struct temporary *next;
    atomic_bool exists;
    char path[PATH_MAX];
} temporary;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static rkre_map uses; /* by identity */
static temporary *_Atomic temporaries;

/* With the time, since a new file can get the inode of one that was removed. */
static uint64_t identity(const struct stat *file)
{
    const uint64_t parts[] = {file->st_dev, file->st_ino, (uint64_t)file->st_mtim.tv_sec,
                              (uint64_t)file->st_mtim.tv_nsec};
    uint64_t key = 0;
    for (size_t i = 0; i < RKRE_COUNT(parts); i++) {
        key ^= parts[i];
        key = rkre_random(&key);
    }
    return key;
}

/* Gives the file a use, unless it has one, and returns the one that it had. */
static uint64_t note_use(const char *path, int fd, uint64_t use)
{
    struct stat file;
    if (!started || (fd < 0 ? stat(path, &file) : fstat(fd, &file)) < 0 || !S_ISREG(file.st_mode))
        return UNUSED;
    pthread_mutex_lock(&lock);
    const uint64_t *known = rkre_map_get(&uses, identity(&file));
    uint64_t before = known ? *known : UNUSED;
    if (before == UNUSED || use == UNUSED)
        rkre_map_put(&uses, identity(&file), use);
    pthread_mutex_unlock(&lock);
    return before;
}

int rkre_guard_input(const char *path, int fd, rkre_error *err)
{
    uint64_t use = note_use(path, fd, INPUT);
    if (use == STANDARD_OUTPUT)
        return rkre_fail(err, "%s: is both an input and standard output", path);
    if (use == OUTPUT)
        return rkre_fail(err, "%s: is both an input and the output; name another output", path);
    return 0;
}

/* The recorder locks the first byte of its capture, and `rkre trace` the second. */
static struct flock recording_lock(short type, off_t bytes)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_len = bytes};
}

static int refuse_live(const char *path, rkre_error *err)
{
    return rkre_fail(err, "%s: another trace is recording into it; name another output", path);
}

int rkre_guard_recording(const char *path, int fd, rkre_error *err)
{
    struct flock both = recording_lock(F_WRLCK, 2), first = recording_lock(F_UNLCK, 1);
    if (fcntl(fd, F_OFD_SETLK, &both) < 0 && (errno == EAGAIN || errno == EACCES))
        return refuse_live(path, err);
    fcntl(fd, F_OFD_SETLK, &first);
    return 0;
}

static bool is_being_recorded(const char *path)
{
    struct stat file;
    struct flock held = recording_lock(F_WRLCK, 2);
    int fd =
        stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &held) == 0 && held.l_type != F_UNLCK;
    if (fd >= 0)
        close(fd);
    return locked;
}

int rkre_guard_output(const char *path, rkre_error *err)
{
    if (note_use(path, -1, OUTPUT) == INPUT)
        return rkre_fail(err, "%s: is both an input and the output; name another output", path);
    return is_being_recorded(path) ? refuse_live(path, err) : 0;
}

int rkre_guard_capture(const char *path, rkre_error *err)
{
    char side[PATH_MAX + sizeof ".data"];
    snprintf(side, sizeof side, "%s.data", path);
    return rkre_guard_output(path, err) < 0 ? -1 : rkre_guard_output(side, err);
}

void rkre_guard_allow_update(const char *path)
{
    note_use(path, -1, UNUSED);
}

void rkre_guard_add_temporary(const char *path)
{
    pthread_mutex_lock(&lock);
    temporary *entry = temporaries;
    while (entry && entry->exists)
        entry = entry->next;
    if (!entry && started && (entry = calloc(1, sizeof *entry))) {
        entry->next = temporaries;
        temporaries = entry;
    }
    if (entry)
        entry->exists = snprintf(entry->path, sizeof entry->path, "%s", path) < PATH_MAX;
    pthread_mutex_unlock(&lock);
}

void rkre_guard_drop_temporary(const char *path)
{
    pthread_mutex_lock(&lock);
    for (temporary *entry = temporaries; entry; entry = entry->next)
        if (strcmp(entry->path, path) == 0)
            entry->exists = false;
    pthread_mutex_unlock(&lock);
}

static void on_signal(int number)
{
    /* The write that reached the file size limit fails, and is reported like any other. */
    if (number == SIGXFSZ)
        return;
    for (const temporary *entry = temporaries; entry; entry = entry->next)
        if (entry->exists)
            unlink(entry->path);
    signal(number, SIG_DFL);
    raise(number);
}

void rkre_guard_start(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGXFSZ};
    started = true;
    note_use(NULL, STDOUT_FILENO, STANDARD_OUTPUT);
    for (size_t i = 0; i < RKRE_COUNT(signals); i++) {
        struct sigaction before;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}
