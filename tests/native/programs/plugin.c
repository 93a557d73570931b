/* A library whose one function is named by -DNAME, and whose frame is -DSIZE bytes large. */
void NAME(void (*callback)(void)) {
    volatile char frame[SIZE];
    frame[0] = 0;
    callback();
    frame[1] = frame[0];
}
