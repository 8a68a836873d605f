/* The device's end of core/wire.h. One thread serves every connection: the software NPU runs one
 * job at a time anyway, and calls then take effect in the order in which they were made. Where jobs
 * can run at once, each connection for calls gets a thread of its own. */
#include "npu/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/tree.h"

enum {
    EVENTS_AT_ONCE = 64,
    FIRST_READ = 512, /* holds most requests whole */
};

typedef struct endpoint {
    int fd;
    size_t index; /* in the server's list */
    bool listens;
    rkre_vserver *server;       /* set for one with a thread of its own */
    const rkre_wire_node *node; /* NULL where calls arrive */
    rkre_vfile *file;           /* once a node's connection has said which it is */
    uint64_t file_id;
    /* The request so far, and the descriptor that came with it. */
    uint8_t *bytes;
    size_t length, capacity;
    int passed_fd;
} endpoint;

struct rkre_vserver {
    rkre_vdriver *driver;
    char root[RKRE_VTREE_ROOT_SIZE];
    int epoll, stop;
    int spare; /* given up to turn a caller away when descriptors run out */
    pthread_t thread;
    bool running;
    pthread_mutex_t lock; /* of the endpoints; never held during a call of a concurrent driver */
    pthread_cond_t thread_ended;
    size_t caller_threads;
    atomic_bool opened, asked, has_offset, mapped; /* by any program */
    endpoint **endpoints;
    size_t endpoint_count, endpoint_capacity;
};

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* Takes over `fd`. */
static endpoint *add_endpoint(rkre_vserver *server, int fd, const rkre_wire_node *node)
{
    endpoint *added = calloc(1, sizeof *added);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = added};
    if (!added ||
        !RKRE_RESERVE(server->endpoints, server->endpoint_capacity, server->endpoint_count + 1) ||
        epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
        free(added);
        close(fd);
        return NULL;
    }
    *added = (endpoint){.fd = fd, .index = server->endpoint_count, .node = node, .passed_fd = -1};
    server->endpoints[server->endpoint_count++] = added;
    return added;
}

static void drop_endpoint(rkre_vserver *server, endpoint *dropped)
{
    endpoint *last = server->endpoints[--server->endpoint_count];
    server->endpoints[dropped->index] = last;
    last->index = dropped->index;
    epoll_ctl(server->epoll, EPOLL_CTL_DEL, dropped->fd, NULL);
    close(dropped->fd);
    close_if_open(dropped->passed_fd);
    rkre_vfile_free(dropped->file);
    free(dropped->bytes);
    free(dropped);
}

/* The folder's mode already keeps others out, but not root, nor after a chmod. */
static bool is_our_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static bool receive(rkre_vserver *server, endpoint *from);

static void *serve_caller(void *context)
{
    endpoint *from = context;
    rkre_vserver *server = from->server;
    for (;;) {
        poll(&(struct pollfd){.fd = from->fd, .events = POLLIN}, 1, -1);
        pthread_mutex_lock(&server->lock);
        if (!receive(server, from))
            break;
        pthread_mutex_unlock(&server->lock);
    }
    drop_endpoint(server, from);
    server->caller_threads--;
    pthread_cond_signal(&server->thread_ended);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

/* With no thread to be had, the server's own goes on serving it. */
static void give_thread(rkre_vserver *server, endpoint *caller)
{
    pthread_t thread;
    caller->server = server;
    if (pthread_create(&thread, NULL, serve_caller, caller) != 0) {
        caller->server = NULL;
        return;
    }
    pthread_detach(thread);
    epoll_ctl(server->epoll, EPOLL_CTL_DEL, caller->fd, NULL);
    server->caller_threads++;
}

static void accept_one(rkre_vserver *server, const endpoint *listener)
{
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        close_if_open(server->spare);
        close_if_open(accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC));
        server->spare = eventfd(0, EFD_CLOEXEC);
    }
    if (fd < 0 || !is_our_user(fd)) {
        close_if_open(fd);
        return;
    }
    endpoint *added = add_endpoint(server, fd, listener->node);
    if (added && !added->node && rkre_vdriver_is_concurrent(server->driver))
        give_thread(server, added);
}

static rkre_vfile *find_file(const rkre_vserver *server, uint64_t id)
{
    for (size_t i = server->endpoint_count; i > 0; i--)
        if (server->endpoints[i - 1]->file && server->endpoints[i - 1]->file_id == id)
            return server->endpoints[i - 1]->file;
    return NULL;
}

static int open_file(rkre_vserver *server, endpoint *from, const rkre_wire_request *request)
{
    if (!from->node || from->file)
        return -EINVAL;
    from->file_id = request->file;
    from->file = rkre_vdriver_open_node(server->driver, from->node->node, NULL);
    return from->file ? 0 : -ENOMEM;
}

static void note_progress(rkre_vserver *server, const rkre_wire_request *request)
{
    uint32_t number = rkre_vdriver_has_node(server->driver, RKRE_NODE_ACCEL) ? RKRE_ROCKET_CREATE_BO
                                                                             : RKRE_RKNPU_MEM_MAP;
    bool is_ioctl = request->kind == RKRE_WIRE_IOCTL;
    server->opened = true;
    server->asked |= is_ioctl;
    server->has_offset |=
        is_ioctl && rkre_wire_is(request->request, 'd', RKRE_DRM_COMMAND_BASE + number);
    server->mapped |= request->kind == RKRE_WIRE_MMAP;
}

const char *rkre_vserver_missing_call(const rkre_vserver *server)
{
    if (!server->asked)
        return server->opened ? "ioctl" : "open";
    return server->has_offset && !server->mapped ? "mmap" : NULL;
}

/* Another thread of the program may close the file meanwhile. */
static int call_unlocked(rkre_vserver *server, rkre_vfile *file, rkre_vcall *call)
{
    if (file)
        rkre_vfile_hold(file);
    pthread_mutex_unlock(&server->lock);
    int result = rkre_vdriver_call(server->driver, file, call);
    rkre_vfile_free(file);
    pthread_mutex_lock(&server->lock);
    return result;
}

static int perform(rkre_vserver *server, endpoint *from, const rkre_wire_request *request,
                   rkre_vcall *call)
{
    note_progress(server, request);
    if (request->kind == RKRE_WIRE_OPEN)
        return open_file(server, from, request);
    rkre_vfile *file = find_file(server, request->file);
    if (request->file && !file)
        return -ENODEV;
    if (request->kind == RKRE_WIRE_IOCTL)
        return from->server ? call_unlocked(server, file, call)
                            : rkre_vdriver_call(server->driver, file, call);
    if (request->kind != RKRE_WIRE_MMAP || !file)
        return -EINVAL;
    call->fd_out = rkre_vfile_share(file, request->offset, request->size);
    return RKRE_MIN(call->fd_out, 0);
}

static bool answer(rkre_vserver *server, endpoint *from, const rkre_wire_request *request)
{
    rkre_vcall call = {
        .request = request->request,
        .payload = from->bytes + sizeof *request,
        .payload_size = (size_t)request->payload_size,
        .fd_in = from->passed_fd,
        .fd_out = -1,
    };
    rkre_wire_reply reply = {.result = perform(server, from, request, &call)};
    reply.fd_offset = call.fd_offset;
    reply.fd_closes_on_exec = call.fd_closes_on_exec;
    close_if_open(from->passed_fd);
    from->passed_fd = -1;
    from->length = 0;

    size_t returned = RKRE_MIN(rkre_wire_returned(request->request), call.payload_size);
    struct iovec parts[] = {{&reply, sizeof reply}, {call.payload, returned}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = RKRE_COUNT(parts)};
    rkre_wire_control control;
    rkre_wire_attach(&message, &control, call.fd_out);
    bool sent = sendmsg(from->fd, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof reply + returned);
    close_if_open(call.fd_out);
    return sent;
}

static bool read_more(endpoint *from, size_t total)
{
    if (!RKRE_RESERVE(from->bytes, from->capacity, total))
        return false;
    rkre_wire_control control;
    struct iovec part = {from->bytes + from->length, total - from->length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    rkre_wire_expect(&message, &control);
    ssize_t count = recvmsg(from->fd, &message, MSG_CMSG_CLOEXEC);
    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    int fd = rkre_wire_detach(&message);
    if (fd >= 0) {
        close_if_open(from->passed_fd);
        from->passed_fd = fd;
    }
    from->length += (size_t)count;
    return true;
}

/* False when the connection is over. A caller has one request under way at a time. */
static bool receive(rkre_vserver *server, endpoint *from)
{
    rkre_wire_request request;
    size_t total = FIRST_READ;
    if (from->length >= sizeof request) {
        memcpy(&request, from->bytes, sizeof request);
        total = sizeof request + (size_t)request.payload_size;
    }
    if (!read_more(from, total))
        return false;
    if (from->file) {
        /* The program wrote to its device file. */
        from->length = 0;
        return true;
    }
    if (from->length < sizeof request)
        return true;
    memcpy(&request, from->bytes, sizeof request);
    if (request.payload_size > RKRE_WIRE_MAX_PAYLOAD)
        return false;
    return from->length < sizeof request + request.payload_size || answer(server, from, &request);
}

/* False when told to stop. */
static bool serve_events(rkre_vserver *server, struct epoll_event *events, int count)
{
    /* Closed files first: a program that closed one counts on its buffers being free. */
    for (int i = 0; i < count; i++) {
        if (!events[i].data.ptr)
            return false;
        if (events[i].events & EPOLLHUP)
            drop_endpoint(server, events[i].data.ptr);
    }
    for (int i = 0; i < count; i++) {
        endpoint *ready = events[i].data.ptr;
        if (events[i].events & EPOLLHUP)
            continue;
        if (ready->listens)
            accept_one(server, ready);
        else if (!receive(server, ready))
            drop_endpoint(server, ready);
    }
    return true;
}

static void *serve(void *context)
{
    rkre_vserver *server = context;
    struct epoll_event events[EVENTS_AT_ONCE];
    for (bool goes_on = true; goes_on;) {
        int count = epoll_wait(server->epoll, events, EVENTS_AT_ONCE, -1);
        goes_on = count >= 0 || errno == EINTR;
        pthread_mutex_lock(&server->lock);
        goes_on &= serve_events(server, events, count);
        pthread_mutex_unlock(&server->lock);
    }
    return NULL;
}

static int listen_at(rkre_vserver *server, const rkre_wire_node *node, rkre_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s%s", server->root,
             node ? node->path : RKRE_WIRE_CALLS);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, SOMAXCONN) != 0) {
        rkre_error_set_errno(err, "%s", address.sun_path);
        close_if_open(fd);
        return -1;
    }
    endpoint *listener = add_endpoint(server, fd, node);
    if (!listener)
        return rkre_fail_memory(err);
    listener->listens = true;
    return 0;
}

/* Signals are for the thread that waits for the program. */
static int start_thread(rkre_vserver *server, rkre_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int result = pthread_create(&server->thread, NULL, serve, server);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result != 0)
        return rkre_fail(err, "cannot start the virtual NPU's thread: %s", strerror(result));
    server->running = true;
    return 0;
}

static int set_up(rkre_vserver *server, rkre_error *err)
{
    struct epoll_event stop = {.events = EPOLLIN};
    if (server->epoll < 0 || epoll_ctl(server->epoll, EPOLL_CTL_ADD, server->stop, &stop) != 0)
        return rkre_fail_errno(err, "cannot start the virtual NPU");
    const rkre_wire_node *node;
    for (size_t i = 0; (node = rkre_wire_node_at(i)); i++)
        if (rkre_vdriver_has_node(server->driver, node->node) && listen_at(server, node, err) < 0)
            return -1;
    return listen_at(server, NULL, err) < 0 ? -1 : start_thread(server, err);
}

rkre_vserver *rkre_vserver_start(rkre_vdriver *driver, rkre_error *err)
{
    rkre_vserver *server = calloc(1, sizeof *server);
    if (!server) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    if (rkre_vtree_create(driver, server->root, err) < 0) {
        free(server);
        return NULL;
    }
    server->driver = driver;
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->thread_ended, NULL);
    server->epoll = epoll_create1(EPOLL_CLOEXEC);
    server->stop = eventfd(0, EFD_CLOEXEC);
    server->spare = eventfd(0, EFD_CLOEXEC);
    if (set_up(server, err) == 0)
        return server;
    rkre_vserver_stop(server);
    return NULL;
}

void rkre_vserver_stop(rkre_vserver *server)
{
    if (!server)
        return;
    if (server->running) {
        eventfd_write(server->stop, 1);
        pthread_join(server->thread, NULL);
    }
    pthread_mutex_lock(&server->lock);
    for (size_t i = 0; i < server->endpoint_count; i++)
        if (server->endpoints[i]->server)
            shutdown(server->endpoints[i]->fd, SHUT_RDWR);
    while (server->caller_threads)
        pthread_cond_wait(&server->thread_ended, &server->lock);
    pthread_mutex_unlock(&server->lock);
    pthread_cond_destroy(&server->thread_ended);
    pthread_mutex_destroy(&server->lock);
    while (server->endpoint_count)
        drop_endpoint(server, server->endpoints[server->endpoint_count - 1]);
    close_if_open(server->epoll);
    close_if_open(server->stop);
    close_if_open(server->spare);
    rkre_vtree_remove(server->root);
    free(server->endpoints);
    free(server);
}

void rkre_vserver_confine(rkre_vserver *server, const cpu_set_t *processors)
{
    pthread_setaffinity_np(server->thread, sizeof *processors, processors);
}

const char *rkre_vserver_root(const rkre_vserver *server)
{
    return server->root;
}
