/* A second thread waits. With an argument the first one exits, and leaves the process without a leader. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *in_thread(void *unused) {
    puts("ready");
    fflush(stdout);
    char byte;
    while (read(0, &byte, 1) == 1)
        continue;
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, arguments);
    if (count > 1)
        pthread_exit(NULL);
    return pthread_join(thread, NULL);
}
