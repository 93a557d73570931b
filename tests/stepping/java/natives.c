#define _GNU_SOURCE
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

extern FILE *_IO_list_all;
static jmethodID upcall;

/* The harness reads the JVM's compilation log, the oldest of its streams, while it is being written. */
JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    FILE *log = NULL;
    for (FILE *stream = _IO_list_all; stream; stream = stream->_chain)
        log = fileno(stream) > STDERR_FILENO ? stream : log;
    if (log)
        setlinebuf(log);
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    upcall = (*env)->GetMethodID(env, (*env)->FindClass(env, "Natives$Callback"), "onUpcall", "(I)I");
    return JNI_VERSION_1_8;
}

JNIEXPORT void Java_Natives_mark(JNIEnv *env, jclass holder, jint signal) {
    if (signal)
        syscall(SYS_tkill, syscall(SYS_gettid), signal);
}

JNIEXPORT jint Java_Natives_add(JNIEnv *env, jclass holder, jint a, jint b) {
    return a + b;
}

JNIEXPORT jlong Java_Natives_many(JNIEnv *env, jclass holder, jint a, jlong b, jdouble c, jobject d, jint e, jlong f,
                                  jfloat g, jobject h, jint i, jlong j, jint k, jlong l) {
    return a + b + (jlong)c + e + f + (jlong)g + i + j + k + l + (d == h);
}

JNIEXPORT jint Java_Natives_callBack(JNIEnv *env, jclass holder, jobject callback, jint n) {
    return (*env)->CallIntMethod(env, callback, upcall, n) + 1;
}

JNIEXPORT jint Java_Natives_callBackNearStackEnd(JNIEnv *env, jclass holder, jobject callback, jint bytes_left) {
    pthread_attr_t attributes;
    void *end;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
    volatile char used[(char *)&size - (char *)end - bytes_left];
    used[0] = 0;
    return Java_Natives_callBack(env, holder, callback, 0) + used[0];
}

JNIEXPORT void Java_Natives_raise(JNIEnv *env, jclass holder, jthrowable exception) {
    (*env)->Throw(env, exception);
}

JNIEXPORT long foreign_sum(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
    return a + b + c + d + e + f + g + h + i + j;
}

JNIEXPORT int foreign_call_back(int (*callback)(int), int n) {
    return callback(n) + 1;
}
