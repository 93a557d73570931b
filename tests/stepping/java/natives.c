#define _GNU_SOURCE
#include <jni.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both signals are ignored unless the thread is traced. */
JNIEXPORT void Java_Natives_mark(JNIEnv *env, jclass holder, jboolean begin) {
    syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), begin ? SIGURG : SIGWINCH);
}

JNIEXPORT jint Java_Natives_add(JNIEnv *env, jclass holder, jint a, jint b) {
    return a + b;
}

JNIEXPORT jlong Java_Natives_many(JNIEnv *env, jclass holder, jint a, jlong b, jdouble c, jobject d, jint e, jlong f,
                                  jfloat g, jobject h, jint i, jlong j, jint k, jlong l) {
    return a + b + (jlong)c + e + f + (jlong)g + i + j + k + l + (d == h);
}

JNIEXPORT jint Java_Natives_callBack(JNIEnv *env, jclass holder, jobject callback, jint n) {
    static jmethodID method;
    if (!method)
        method = (*env)->GetMethodID(env, (*env)->FindClass(env, "Natives$Callback"), "onUpcall", "(I)I");
    return (*env)->CallIntMethod(env, callback, method, n) + 1;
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
