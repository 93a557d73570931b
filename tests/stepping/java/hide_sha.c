/* An agent that hides the CPU's SHA instructions from HotSpot, which then generates its AVX2 SHA-256. No flag does. */
#include <dlfcn.h>
#include <jvmti.h>
#include <stdint.h>
#include <string.h>

struct field {
    const char *type, *name, *field_type;
    int32_t is_static;
    uint64_t offset, *address;
};

struct constant {
    const char *name;
    uint64_t value;
};

static uint64_t *features, sha;

/* The features are probed between two of these events, long before the intrinsics are made. */
static void hide(jvmtiEnv *jvmti, const char *name, const void *address, jint length) {
    *features &= ~sha;
}

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    for (struct field *at = *(struct field **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs"); at->type; at++)
        if (!strcmp(at->type, "Abstract_VM_Version") && !strcmp(at->name, "_features"))
            features = at->address;
    for (struct constant *at = *(struct constant **)dlsym(RTLD_DEFAULT, "gHotSpotVMLongConstants"); at->name; at++)
        if (!strcmp(at->name, "VM_Version::CPU_SHA"))
            sha = at->value;
    jvmtiEnv *jvmti;
    if (!features || !sha || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0))
        return JNI_ERR;
    (*jvmti)->SetEventCallbacks(jvmti, &(jvmtiEventCallbacks){.DynamicCodeGenerated = hide},
                                sizeof(jvmtiEventCallbacks));
    return (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, NULL);
}
