/* The way to the recorder. A process greets it once over a socket, is handed a ring, and then only uses that. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "preload/hook.h"

enum { NAP_NS = 50000, NAPS_BETWEEN_CHECKS = 200, CHECK_MS = 20, MAX_CHECKS = 1500 };
enum { ADDRESS_BYTES = offsetof(struct sockaddr_un, sun_path) + 1 + PU_TOKEN_BYTES };

extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));

/* From PYUNWIND_ALLOC: "SOCKET:TOKEN:PID:UID:INTERVAL:CHILDREN". The token proves that the recorder started us. */
static struct {
    struct sockaddr_un address;
    char token[PU_TOKEN_BYTES], stat_path[32];
    uint64_t pid, uid, interval, children;
} settings;

static struct WIPED_ON_FORK {
    pu_ring *_Atomic ring;
    pid_t owner;
    bool asked;
    /* One more than where the recorder stood when it last ran out our patience. */
    _Atomic uint64_t stuck_at;
} process;

static bool parse_settings(const char *text) {
    if (!text || strlen(text) < 2 * (PU_TOKEN_BYTES + 1))
        return false;
    settings.address.sun_family = AF_UNIX;
    memcpy(settings.address.sun_path + 1, text, PU_TOKEN_BYTES);
    memcpy(settings.token, text + PU_TOKEN_BYTES + 1, PU_TOKEN_BYTES);
    text += 2 * PU_TOKEN_BYTES + 1;
    uint64_t *numbers[] = {&settings.pid, &settings.uid, &settings.interval, &settings.children};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers && *text == ':'; i++)
        for (*numbers[i] = 0; *++text >= '0' && *text <= '9';)
            *numbers[i] = *numbers[i] * 10 + (uint64_t)(*text - '0');
    snprintf(settings.stat_path, sizeof settings.stat_path, "/proc/%d/stat", (int)settings.pid);
    return !*text;
}

pu_mode pu_channel_configure(uint64_t *interval) {
    static _Atomic pu_mode mode = PU_TOO_EARLY;
    /* The first allocation comes before there is a second thread, since starting one allocates. */
    if (mode == PU_TOO_EARLY && environ) {
        bool usable = parse_settings(getenv("PYUNWIND_ALLOC")) && !madvise(&process, sizeof process, MADV_WIPEONFORK) &&
                      !madvise(&pu_blocks, sizeof pu_blocks, MADV_WIPEONFORK);
        mode = usable ? PU_SAMPLING : PU_SWITCHED_OFF;
    }
    *interval = settings.interval;
    return mode;
}

static bool recorder_runs(void) {
    char text[64] = "";
    long file = syscall(SYS_openat, AT_FDCWD, settings.stat_path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == EMFILE || errno == ENFILE;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    const char *name_end = strrchr(text, ')');
    return name_end && name_end[1] && strchr("RSD", name_end[2]);
}

/* The descriptor that the recorder sends, or -1. */
static int receive_file(long connection) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    char byte;
    struct iovec data = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    for (int checks = 0; syscall(SYS_recvmsg, connection, &message, MSG_CMSG_CLOEXEC) < 0; checks++)
        if ((errno != EAGAIN && errno != EINTR) || checks == MAX_CHECKS || !recorder_runs())
            return -1;
    int file = -1;
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    return file;
}

static int greet(long connection) {
    struct timeval patience = {.tv_usec = CHECK_MS * 1000};
    setsockopt((int)connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt((int)connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (syscall(SYS_connect, connection, &settings.address, ADDRESS_BYTES))
        return -1;
    /* Once the recorder has gone, anybody may take its address. */
    struct ucred peer;
    if (getsockopt((int)connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.uid != settings.uid)
        return -1;
    return syscall(SYS_sendto, connection, settings.token, sizeof settings.token, MSG_NOSIGNAL, NULL, 0) < 0
               ? -1
               : receive_file(connection);
}

static pu_ring *ask_for_ring(void) {
    long connection = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return NULL;
    int file = greet(connection);
    syscall(SYS_close, connection);
    if (file < 0)
        return NULL;
    pu_ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    syscall(SYS_close, file);
    if (ring == MAP_FAILED)
        return NULL;
    madvise(ring, sizeof *ring, MADV_DONTFORK);
    ring->code_start = (uintptr_t)__ehdr_start;
    ring->code_end = (uintptr_t)__etext;
    return ring;
}

pu_ring *pu_channel_open(void) {
    if (!process.asked) {
        process.asked = true;
        process.owner = getpid();
        if (settings.children || (uint64_t)getppid() == settings.pid)
            process.ring = ask_for_ring();
    }
    pu_ring *ring = process.ring;
    return ring && !ring->closed ? ring : NULL;
}

pu_ring *pu_channel_current(void) {
    pu_ring *ring = process.ring;
    return ring && process.owner == getpid() ? ring : NULL;
}

/* The recorder looks at the rings now and then by itself, and at once when a datagram comes. */
static void ring_doorbell(void) {
    long bell = syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bell < 0)
        return;
    syscall(SYS_sendto, bell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, &settings.address, ADDRESS_BYTES);
    syscall(SYS_close, bell);
}

bool pu_channel_wait(pu_ring *ring, uint64_t position) {
    for (unsigned naps = 1; ring->consumed < position; naps++) {
        if (ring->closed || process.stuck_at == ring->consumed + 1)
            return false;
        if (naps == 1)
            ring_doorbell();
        if (naps % NAPS_BETWEEN_CHECKS == 0 && (naps / NAPS_BETWEEN_CHECKS == MAX_CHECKS || !recorder_runs()))
            process.stuck_at = ring->consumed + 1;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return true;
}
