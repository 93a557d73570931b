/* Like a libpython of an unknown version that is still being loaded: its version reads as 0 until a line comes. */
#include <stdio.h>

unsigned long Py_Version;

void _PyEval_EvalFrameDefault(void) {
}

int main(void) {
    setbuf(stdout, NULL);
    puts("ready");
    getchar();
    Py_Version = 0x036300f0;
    puts("loaded");
    return getchar();
}
