// C++'s ways to allocate, and with jemalloc its own.
#include <cstddef>
#include <new>

#define FRAME extern "C" __attribute__((noinline, noclone))

extern "C" __attribute__((weak)) void *mallocx(size_t, int), *rallocx(void *, size_t, int);
extern "C" __attribute__((weak)) void sdallocx(void *, size_t, int);

struct Plain {
    char bytes[1000];
};
struct alignas(256) Aligned {
    char bytes[2048];
};

static void *volatile kept;

FRAME void leak_new() {
    kept = new Plain;
    kept = new (std::nothrow) char[500];
    kept = new Aligned;
}

FRAME void leak_mallocx() {
    kept = rallocx(mallocx(100, 0), 4000, 0);
}

FRAME void tidy() {
    delete static_cast<Plain *>(kept = new Plain);
    delete static_cast<Aligned *>(kept = new Aligned);
    delete[] static_cast<char *>(kept = new char[300]);
    if (mallocx)
        sdallocx(mallocx(100, 0), 100, 0);
    kept = nullptr;
}

int main(int count, char **) {
    leak_new();
    if (mallocx)
        leak_mallocx();
    tidy();
    try {
        kept = new char[size_t(count) << 60];
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
