// Makes a Vulkan program load its layer as Android does, with the machine's loader for a driver.
//
// It is compiled in front of the program, and followed by a macro for each Vulkan function that
// calls `resolve`. The layer is the file in LAYER_FILE, if that is set, with the name LAYER_NAME.

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr top_of_instance = vkGetInstanceProcAddr;
static PFN_vkGetDeviceProcAddr top_of_device = vkGetDeviceProcAddr;
static VkInstance chained_instance;
static VkDevice chained_device;

#define EXPORTED(library, name) ((PFN_##name)dlsym(library, #name))

// With no instance and no device. The library is closed again afterwards.
static void discover(const char *file, const char *name) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    assert(library);
    uint32_t instance_layers = 0, device_layers = 0, extensions = 7;
    assert(!EXPORTED(library, vkEnumerateInstanceLayerProperties)(&instance_layers, NULL));
    assert(!EXPORTED(library, vkEnumerateDeviceLayerProperties)(NULL, &device_layers, NULL));
    assert(instance_layers == 1 && device_layers == 1);

    // Android compares every byte, of memory that it has not cleared.
    VkLayerProperties layers[2];
    memset(&layers[0], 1, sizeof layers[0]);
    memset(&layers[1], 2, sizeof layers[1]);
    assert(!EXPORTED(library, vkEnumerateInstanceLayerProperties)(&instance_layers, &layers[0]));
    assert(!EXPORTED(library, vkEnumerateDeviceLayerProperties)(NULL, &device_layers, &layers[1]));
    assert(!strcmp(layers[0].layerName, name) && !memcmp(&layers[0], &layers[1], sizeof layers[0]));

    assert(!EXPORTED(library, vkEnumerateInstanceExtensionProperties)(name, &extensions, NULL) && !extensions);
    extensions = 7;
    assert(!EXPORTED(library, vkEnumerateDeviceExtensionProperties)(NULL, name, &extensions, NULL) && !extensions);
    dlclose(library);
}

static VkResult set_instance_data(VkInstance parent, void *object) {
    *(void **)object = *(void **)parent;
    return VK_SUCCESS;
}

static VkResult set_device_data(VkDevice parent, void *object) {
    *(void **)object = *(void **)parent;
    return VK_SUCCESS;
}

// Android's last link answers this with no instance too.
static PFN_vkVoidFunction driver(VkInstance instance, const char *name) {
    return strcmp(name, "vkCreateDevice") ? vkGetInstanceProcAddr(instance, name) : (PFN_vkVoidFunction)vkCreateDevice;
}

// There is no negotiation, and the callback comes before the link.
static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *made) {
    const char *file = getenv("LAYER_FILE");
    if (file) {
        discover(file, getenv("LAYER_NAME"));
        void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
        top_of_instance = EXPORTED(library, vkGetInstanceProcAddr);
        top_of_device = EXPORTED(library, vkGetDeviceProcAddr);
    }
    VkStructureType type = VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO;
    VkLayerInstanceLink link = {.pfnNextGetInstanceProcAddr = driver};
    VkLayerInstanceCreateInfo chain = {type, info->pNext, VK_LAYER_LINK_INFO, {.pLayerInfo = &link}};
    VkLayerInstanceCreateInfo callback = {type, &chain, VK_LOADER_DATA_CALLBACK, {.pfnSetInstanceLoaderData = set_instance_data}};
    VkInstanceCreateInfo chained = *info;
    chained.pNext = &callback;
    VkResult result = ((PFN_vkCreateInstance)top_of_instance(NULL, "vkCreateInstance"))(&chained, allocator, made);
    chained_instance = *made;
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *made) {
    VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceLink link = {NULL, driver, vkGetDeviceProcAddr};
    VkLayerDeviceCreateInfo chain = {type, info->pNext, VK_LAYER_LINK_INFO, {.pLayerInfo = &link}};
    VkLayerDeviceCreateInfo callback = {type, &chain, VK_LOADER_DATA_CALLBACK, {.pfnSetDeviceLoaderData = set_device_data}};
    VkDeviceCreateInfo chained = *info;
    chained.pNext = &callback;
    VkResult result = ((PFN_vkCreateDevice)top_of_instance(chained_instance, "vkCreateDevice"))(physical, &chained, allocator, made);
    chained_device = *made;
    return result;
}

static void *resolve(const char *name) {
    if (!strcmp(name, "vkCreateInstance")) return create_instance;
    if (!strcmp(name, "vkCreateDevice")) return create_device;
    void *found = chained_device ? top_of_device(chained_device, name) : NULL;
    return found ? found : top_of_instance(chained_instance, name);
}
