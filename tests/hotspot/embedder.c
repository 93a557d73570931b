/* Loads a JVM late, when told to, and runs Parked in it. Arguments: the path of libjvm, a class path option. */
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>

__attribute__((noinline)) static void run_java(JNIEnv *env) {
    jclass parked = (*env)->FindClass(env, "Parked");
    jmethodID main = (*env)->GetStaticMethodID(env, parked, "main", "([Ljava/lang/String;)V");
    jstring zero = (*env)->NewStringUTF(env, "0");
    jobject arguments = (*env)->NewObjectArray(env, 2, (*env)->GetObjectClass(env, zero), zero);
    (*env)->CallStaticVoidMethod(env, parked, main, arguments);
    puts("returned");
}

int main(int count, char **words) {
    puts("waiting");
    fflush(stdout);
    if (count != 3 || getchar() == EOF)
        return 2;
    jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) = dlsym(dlopen(words[1], RTLD_NOW), "JNI_CreateJavaVM");
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 1, &(JavaVMOption){.optionString = words[2]}, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (create(&vm, &env, &arguments) == JNI_OK)
        run_java(env);
    return 1;
}
