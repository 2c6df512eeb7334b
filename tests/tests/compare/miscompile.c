// A loader layer that makes the driver miscompile: in each source, it replaces the text in
// MISCOMPILE_FROM with that in MISCOMPILE_TO, unless the source holds that in MISCOMPILE_UNLESS.
// With MISCOMPILE_SUB_GROUPS, the device claims to split each group into two sub-groups.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct _cl_icd_dispatch *next;
static struct _cl_icd_dispatch own;

static cl_program create_program(cl_context context, cl_uint count, const char **strings,
                                 const size_t *lengths, cl_int *status) {
    const char *from = getenv("MISCOMPILE_FROM"), *to = getenv("MISCOMPILE_TO");
    const char *unless = getenv("MISCOMPILE_UNLESS");
    char *given, *changed;
    size_t size;
    FILE *text = open_memstream(&given, &size);
    for (cl_uint i = 0; i < count; i++)
        fwrite(strings[i], 1, lengths && lengths[i] ? lengths[i] : strlen(strings[i]), text);
    fclose(text);

    text = open_memstream(&changed, &size);
    const char *rest = given, *found;
    while (!(unless && strstr(given, unless)) && (found = strstr(rest, from))) {
        fprintf(text, "%.*s%s", (int)(found - rest), rest, to);
        rest = found + strlen(from);
    }
    fputs(rest, text);
    fclose(text);

    const char *source = changed;
    cl_program program = next->clCreateProgramWithSource(context, 1, &source, NULL, status);
    free(given);
    free(changed);
    return program;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *needed) {
    static const char extensions[] = "cl_khr_subgroups";
    if (name != CL_DEVICE_EXTENSIONS)
        return next->clGetDeviceInfo(device, name, size, value, needed);
    if (value)
        snprintf(value, size, "%s", extensions);
    if (needed)
        *needed = sizeof extensions;
    return CL_SUCCESS;
}

static cl_int sub_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info name, size_t given,
                             const void *local, size_t size, void *value, size_t *needed) {
    *(size_t *)value = *(const size_t *)local / 2;
    return CL_SUCCESS;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof(cl_layer_api_version)))
        return CL_INVALID_VALUE;
    if (value)
        *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (needed)
        *needed = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *own_count,
                   const struct _cl_icd_dispatch **table) {
    next = target;
    own.clCreateProgramWithSource = create_program;
    if (getenv("MISCOMPILE_SUB_GROUPS")) {
        own.clGetDeviceInfo = device_info;
        own.clGetKernelSubGroupInfo = sub_group_info;
    }
    *own_count = count < sizeof own / sizeof(void *) ? count : sizeof own / sizeof(void *);
    *table = &own;
    return CL_SUCCESS;
}
