/* Opens labels beside copies of $TOKEN, whose default is DEFAULT_TOKEN, and one whose text is $ROUTE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pyunwind_labels.h"

#define FUNCTION __attribute__((noinline)) void
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* What it leaves on the stack is partly overwritten by the next call, and fills the unused text of its labels. */
FUNCTION log_in(void) {
    char requests[2048];
    for (size_t at = 0; at < sizeof requests;)
        at += snprintf(requests + at, sizeof requests - at, "token=%s\n", getenv("TOKEN"));
    ESCAPE(requests);
}

FUNCTION serve(void) {
    PYUNWIND_LABEL_DYNAMIC("GET /", "Network");
    PYUNWIND_LABEL_DYNAMIC(getenv("ROUTE"), "Network");
    PYUNWIND_LABEL("waiting", "App");
    /* Unoptimised, literals lie in the order of the source. */
    ESCAPE(DEFAULT_TOKEN);
    char ignored;
    if (write(1, "ready\n", 6) < 0 || read(0, &ignored, 1) < 0)
        abort();
}

int main(void) {
    log_in();
    serve();
    return 0;
}
