/* Connections to the device. A call borrows an idle one, so threads never wait for each other here,
 * and checks it first, because the program may have forked or closed it. */
#include <errno.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include "shim/client/client.h"
#include "shim/common/status.h"

enum {
    KEPT_CHANNELS = 8, /* further threads connect for each call */
    HIGH_FD = 768,     /* out of the way of the numbers that the program expects */
};

typedef struct channel {
    atomic_flag busy;
    pid_t owner; /* 0 while not connected */
    int fd;
    uint64_t inode;
} channel;

static channel kept[KEPT_CHANNELS];

int rkre_client_result(int result)
{
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

static uint64_t inode_of(int fd)
{
    struct stat64 status;
    return rkre_fd_status(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static int connect_to(const char *name, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *root = rkre_client_root();
    if (strlen(root) + strlen(name) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    stpcpy(stpcpy(address.sun_path, root), name);
    int fd = socket(AF_UNIX, SOCK_STREAM | flags, 0);
    if (fd < 0)
        return -errno;
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno == EINTR)
            continue;
        int error = errno == ECONNREFUSED ? ENODEV : errno;
        RKRE_NEXT(close)(fd);
        return -error;
    }
    return fd;
}

/* Moves past `count` bytes of the message. True when some are left. */
static bool advance(struct msghdr *message, size_t count)
{
    while (message->msg_iovlen && count >= message->msg_iov->iov_len) {
        count -= message->msg_iov++->iov_len;
        message->msg_iovlen--;
    }
    if (!message->msg_iovlen)
        return false;
    message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + count;
    message->msg_iov->iov_len -= count;
    return true;
}

/* The argument goes straight between the program's memory and the socket, so a bad pointer gives
 * EFAULT, as it would from a kernel. */
static int send_request(int fd, rkre_client_call *call)
{
    rkre_wire_control control;
    struct iovec parts[] = {{&call->request, sizeof call->request},
                            {call->payload, (size_t)call->request.payload_size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    rkre_wire_attach(&message, &control, call->fd_in);
    for (;;) {
        ssize_t count = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return errno == EFAULT ? -EFAULT : -ENODEV;
        if (!advance(&message, (size_t)count))
            return 0;
        /* An emulator sends the header alone when the rest cannot be read. */
        if (count == 0)
            return -EFAULT;
        message.msg_control = NULL;
        message.msg_controllen = 0;
    }
}

static int receive_reply(int fd, rkre_client_call *call)
{
    rkre_wire_control control;
    struct iovec parts[] = {{&call->reply, sizeof call->reply},
                            {call->payload, rkre_wire_returned(call->request.request)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    /* Waiting in recvmsg would wake us twice: also when the device takes the request. */
    RKRE_NEXT(poll)(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    for (;;) {
        rkre_wire_expect(&message, &control);
        ssize_t count = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count < 0 && errno == EFAULT ? -EFAULT : -ENODEV;
        if (call->fd_out < 0)
            call->fd_out = rkre_wire_detach(&message);
        if (message.msg_flags & MSG_CTRUNC)
            return -EMFILE;
        if (!advance(&message, (size_t)count))
            return 0;
    }
}

static int exchange(int fd, rkre_client_call *call)
{
    call->fd_out = -1;
    int result = send_request(fd, call);
    if (result == 0)
        result = receive_reply(fd, call);
    if (result < 0 && call->fd_out >= 0)
        RKRE_NEXT(close)(call->fd_out);
    return result;
}

int rkre_client_open(const rkre_wire_node *node, int flags)
{
    int fd = connect_to(node->path, flags & O_CLOEXEC ? SOCK_CLOEXEC : 0);
    if (fd < 0)
        return fd;
    rkre_client_call call = {.request = {.kind = RKRE_WIRE_OPEN, .file = inode_of(fd)},
                             .fd_in = -1};
    int result = exchange(fd, &call);
    if (result == 0 && (result = call.reply.result) == 0)
        return fd;
    RKRE_NEXT(close)(fd);
    return result;
}

static void disconnect(channel *line)
{
    if (line->owner && inode_of(line->fd) == line->inode)
        RKRE_NEXT(close)(line->fd);
    line->owner = 0;
}

static int make_ready(channel *line)
{
    pid_t self = getpid();
    if (line->owner == self && inode_of(line->fd) == line->inode)
        return 0;
    disconnect(line);
    int fd = connect_to(RKRE_WIRE_CALLS, SOCK_CLOEXEC);
    if (fd < 0)
        return fd == -ENOENT ? -ENODEV : fd;
    line->fd = RKRE_NEXT(fcntl)(fd, F_DUPFD_CLOEXEC, HIGH_FD);
    if (line->fd < 0)
        line->fd = fd;
    else
        RKRE_NEXT(close)(fd);
    line->inode = inode_of(line->fd);
    line->owner = self;
    return 0;
}

static int send_on(channel *line, rkre_client_call *call)
{
    int result = make_ready(line);
    if (result == 0 && (result = exchange(line->fd, call)) == 0)
        return call->reply.result;
    call->fd_out = -1;
    disconnect(line);
    return result;
}

int rkre_client_send(rkre_client_call *call)
{
    for (channel *line = kept; line < kept + KEPT_CHANNELS; line++) {
        if (atomic_flag_test_and_set(&line->busy))
            continue;
        int result = send_on(line, call);
        atomic_flag_clear(&line->busy);
        return result;
    }
    channel own = {.owner = 0};
    int result = send_on(&own, call);
    disconnect(&own);
    return result;
}
