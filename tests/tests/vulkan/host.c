// A Vulkan program that does what a script says: `host 'buffer a 8 iota; shader add.spv; ...'`.
//
// Statements end at a semicolon or a newline. Sizes and offsets count 32-bit words. A value is an
// integer, a float with a point, or &NAME for a buffer's device address (two words).
//
//   robust                         first, if at all: asks for robustBufferAccess
//   extensions                     prints the device's extensions
//
//   buffer NAME SIZE [iota | VALUE...]   the last value fills the rest; all buffers share one memory
//                                        Only one whose name ends in `src` can be copied from.
//   alias NAME OTHER OFFSET SIZE         another buffer over some of the same bytes
//   image NAME WIDTH HEIGHT [LEVELS [LAYERS]]   rgba8; its bytes count up, level by level
//   name NAME TEXT                 names a buffer for debuggers; `name shader TEXT` the next pipelines
//   destroy NAME                   destroys a buffer
//
//   shader FILE [inline]           `inline` puts the module into the stage's chain; forgets the constants
//   spec ID VALUE
//   bind                           starts a new list of bindings 0, 1, ... of set 0, to which these add:
//     storage NAME [OFFSET SIZE] | uniform NAME | dynamic NAME OFFSET SIZE | texels NAME | block VALUE...
//     storage-image NAME | sampled NAME [FIRST-LAYER LAYERS]
//     element                      the next one is another element of the last binding
//   by write | spill | copy | template | push | push-template | late
//                                  how descriptors get there; `late` sets them partly bound and updatable
//   rebind NAME                    writes binding 0 of the last set again
//   push VALUE...
//
//   dispatch X [Y Z] | base X Y Z X Y Z | indirect NAME
//   if NAME | endif                conditional rendering
//   barrier | barrier2 | event     each orders all before it against all after it
//   order STAGES ACCESS STAGES ACCESS [NAME OFFSET SIZE]   a barrier with these masks, for all memory or a range
//   fill NAME VALUE | copy FROM TO | pass NAME   the last is a render pass that clears an image
//   begin [once | simultaneous]                  starts a new primary; any command starts a reusable one
//   secondary [simultaneous] | end | execute     records a secondary, and executes the last
//
//   submit [2] [twice] [wait VALUE] [signal VALUE]   ends the primary, or submits the last again
//   signal VALUE                   of the one timeline semaphore
//   wait [device | fence | poll | semaphore VALUE]   by default for the queue
//   poke NAME OFFSET VALUE | move FROM TO   the host writes a word, or copies a buffer, through the mapping
//   print NAME | floats NAME | say TEXT
//   close | quit                   destroys everything | leaves by _exit. Otherwise it just returns.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define MOST 64
#define HEAP_BYTES (32 << 20)
#define COMPUTE VK_SHADER_STAGE_COMPUTE_BIT
#define AT_COMPUTE VK_PIPELINE_BIND_POINT_COMPUTE
#define ALL_STAGES VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define INFO(type, ...) {.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__}
#define MUST(call) ((call) == VK_SUCCESS ? (void)0 : fail(#call))
#define LOAD(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
// Makes an object that `close` destroys.
#define MAKE(type, info) \
    ({ \
        Vk##type made_; \
        MUST(vkCreate##type(device, info, NULL, &made_)); \
        keep(vkDestroy##type, made_); \
        made_; \
    })

typedef struct {
    const char *name;
    VkBuffer buffer;
    VkDeviceSize offset, size;
    VkImage image;
    VkImageLayout layout;
    uint32_t width, height, levels, layers;
} Resource;

typedef struct {
    VkDescriptorType type;
    uint32_t binding, element, count, dynamic_offset;
    union {
        VkDescriptorBufferInfo buffer;
        VkDescriptorImageInfo image;
        VkBufferView texels;
        uint32_t block[16];
    };
} Descriptor;

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queue;
static VkDeviceMemory heap;
static char *heap_bytes;
static VkDeviceSize heap_used;
static VkCommandPool pool;
static VkCommandBuffer primary, secondary, recording;
static VkSemaphore timeline;
static VkFence last_fence;
static VkDescriptorSet last_set;

static Resource resources[MOST];
static Descriptor descriptors[MOST];
static VkSpecializationMapEntry constants[MOST];
static uint32_t constant_values[MOST], pushed[32];
static uint32_t resource_count, descriptor_count, constant_count, pushed_count;
static const char *shader_path, *shader_name, *route = "write";
static bool is_inline, is_element;

static struct {
    void (*destroy)(VkDevice, void *, const VkAllocationCallbacks *);
    void *object;
} kept[4096];
static int kept_count;

static char *words[MOST];
static int word_count, next_word;

static void fail(const char *what) {
    fprintf(stderr, "host: failed: %s\n", what);
    exit(3);
}

static void keep(void *destroy, void *object) {
    kept[kept_count].destroy = destroy;
    kept[kept_count++].object = object;
}

// The words of a statement.

static bool has_word(void) {
    return next_word < word_count;
}

static const char *word(void) {
    if (!has_word()) fail("a statement is too short");
    return words[next_word++];
}

static bool takes(const char *expected) {
    return has_word() && !strcmp(words[next_word], expected) && ++next_word;
}

static uint32_t number(void) {
    const char *text = word();
    union {
        float real;
        uint32_t bits;
    } value = {strtof(text, NULL)};
    return strchr(text, '.') ? value.bits : (uint32_t)strtol(text, NULL, 0);
}

static uint32_t number_or(uint32_t otherwise) {
    return has_word() ? number() : otherwise;
}

static Resource *named(const char *name) {
    for (uint32_t i = 0; i < resource_count; i++)
        if (!strcmp(resources[i].name, name)) return &resources[i];
    fail(name);
    return NULL;
}

static uint32_t values(uint32_t *into) {
    uint32_t count = 0;
    while (has_word()) {
        if (words[next_word][0] != '&') {
            into[count++] = number();
            continue;
        }
        VkBufferDeviceAddressInfo info = INFO(BUFFER_DEVICE_ADDRESS_INFO, .buffer = named(word() + 1)->buffer);
        VkDeviceAddress address = vkGetBufferDeviceAddress(device, &info);
        memcpy(into + count, &address, 8);
        count += 2;
    }
    return count;
}

// The device.

static uint32_t list_extensions(VkExtensionProperties **list) {
    uint32_t count;
    MUST(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL));
    *list = calloc(count, sizeof **list);
    MUST(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, *list));
    return count;
}

static VkDeviceMemory allocate(VkDeviceSize size) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical, &memory);
    VkMemoryAllocateFlagsInfo flags = INFO(MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
    VkMemoryAllocateInfo info = INFO(MEMORY_ALLOCATE_INFO, .pNext = &flags, .allocationSize = size);
    while (!(memory.memoryTypes[info.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        info.memoryTypeIndex++;
    VkDeviceMemory made;
    MUST(vkAllocateMemory(device, &info, NULL, &made));
    keep(vkFreeMemory, made);
    return made;
}

// It enables all that the first device has, apart from robustness.
static void open_device(bool is_robust) {
    VkApplicationInfo application = INFO(APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    const char *debugging = "VK_EXT_debug_utils";
    VkInstanceCreateInfo about = INFO(INSTANCE_CREATE_INFO, .pApplicationInfo = &application,
                                      .enabledExtensionCount = 1, .ppEnabledExtensionNames = &debugging);
    MUST(vkCreateInstance(&about, NULL, &instance));
    uint32_t count = 1;
    if (vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || !count) fail("no device");

    VkPhysicalDeviceGraphicsPipelineLibraryFeaturesEXT libraries =
        INFO(PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT);
    VkPhysicalDeviceConditionalRenderingFeaturesEXT conditions =
        INFO(PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT, .pNext = &libraries);
    VkPhysicalDeviceVulkan13Features of_13 = INFO(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = &conditions);
    VkPhysicalDeviceVulkan12Features of_12 = INFO(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &of_13);
    VkPhysicalDeviceVulkan11Features of_11 = INFO(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &of_12);
    VkPhysicalDeviceFeatures2 features = INFO(PHYSICAL_DEVICE_FEATURES_2, .pNext = &of_11);
    vkGetPhysicalDeviceFeatures2(physical, &features);
    features.features.robustBufferAccess = is_robust;
    of_13.robustImageAccess = VK_FALSE;
    const char *extensions[] = {"VK_KHR_push_descriptor", "VK_EXT_conditional_rendering", "VK_KHR_synchronization2",
                                "VK_KHR_pipeline_library", "VK_EXT_graphics_pipeline_library"};
    VkDeviceQueueCreateInfo queues = INFO(DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    VkDeviceCreateInfo info =
        INFO(DEVICE_CREATE_INFO, .pNext = &features, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
             .enabledExtensionCount = sizeof extensions / sizeof *extensions, .ppEnabledExtensionNames = extensions);
    MUST(vkCreateDevice(physical, &info, NULL, &device));
    if (features.features.robustBufferAccess != is_robust) fail("the features have been changed");
    vkGetDeviceQueue(device, 0, 0, &queue);

    heap = allocate(HEAP_BYTES);
    MUST(vkMapMemory(device, heap, 0, VK_WHOLE_SIZE, 0, (void **)&heap_bytes));
    pool = MAKE(CommandPool, &(VkCommandPoolCreateInfo)INFO(COMMAND_POOL_CREATE_INFO));
    VkSemaphoreTypeCreateInfo type = INFO(SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphoreCreateInfo semaphore = INFO(SEMAPHORE_CREATE_INFO, .pNext = &type);
    timeline = MAKE(Semaphore, &semaphore);
}

static void close_device(void) {
    while (kept_count--) kept[kept_count].destroy(device, kept[kept_count].object, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    device = NULL, primary = recording = NULL;
    kept_count = resource_count = heap_used = 0;
}

static void set_name(VkObjectType type, void *object, const char *name) {
    VkDebugUtilsObjectNameInfoEXT info =
        INFO(DEBUG_UTILS_OBJECT_NAME_INFO_EXT, .objectType = type, .objectHandle = (uint64_t)object, .pObjectName = name);
    MUST(((PFN_vkSetDebugUtilsObjectNameEXT)vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT"))(device, &info));
}

// Command buffers.

static VkCommandBuffer begin(VkCommandBufferLevel level, VkCommandBufferUsageFlags usage) {
    VkCommandBufferAllocateInfo one =
        INFO(COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .level = level, .commandBufferCount = 1);
    MUST(vkAllocateCommandBuffers(device, &one, &recording));
    VkCommandBufferInheritanceInfo nothing = INFO(COMMAND_BUFFER_INHERITANCE_INFO);
    VkCommandBufferBeginInfo info = INFO(COMMAND_BUFFER_BEGIN_INFO, .flags = usage, .pInheritanceInfo = &nothing);
    MUST(vkBeginCommandBuffer(recording, &info));
    return recording;
}

static VkCommandBuffer commands(void) {
    return recording ? recording : (primary = begin(VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0));
}

static const VkMemoryBarrier ALL_MEMORY = INFO(MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                               .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);

static void change_layout(Resource *image, VkImageLayout layout) {
    VkImageMemoryBarrier change =
        INFO(IMAGE_MEMORY_BARRIER, .srcAccessMask = ALL_MEMORY.srcAccessMask, .dstAccessMask = ALL_MEMORY.dstAccessMask,
             .oldLayout = image->layout, .newLayout = layout, .image = image->image,
             .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, image->levels, 0, image->layers});
    if (image->layout != layout) vkCmdPipelineBarrier(commands(), ALL_STAGES, ALL_STAGES, 0, 0, NULL, 0, NULL, 1, &change);
    image->layout = layout;
}

static void submit(void) {
    if (recording) MUST(vkEndCommandBuffer(recording));
    recording = NULL;
    bool is_new_form = takes("2");
    uint32_t count = takes("twice") ? 2 : 1;
    uint64_t awaited = takes("wait") ? number() : 0, signalled = takes("signal") ? number() : 0;
    last_fence = MAKE(Fence, &(VkFenceCreateInfo)INFO(FENCE_CREATE_INFO));
    if (is_new_form) {
        VkCommandBufferSubmitInfo one = INFO(COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = primary);
        VkSemaphoreSubmitInfo wait = INFO(SEMAPHORE_SUBMIT_INFO, .semaphore = timeline, .value = awaited, .stageMask = ALL_STAGES);
        VkSemaphoreSubmitInfo signal = wait;
        signal.value = signalled;
        VkSubmitInfo2 info = INFO(SUBMIT_INFO_2, .waitSemaphoreInfoCount = awaited > 0, .pWaitSemaphoreInfos = &wait,
                                  .commandBufferInfoCount = count, .pCommandBufferInfos = (VkCommandBufferSubmitInfo[]){one, one},
                                  .signalSemaphoreInfoCount = signalled > 0, .pSignalSemaphoreInfos = &signal);
        MUST(LOAD(vkQueueSubmit2KHR)(queue, 1, &info, last_fence));
        return;
    }
    VkTimelineSemaphoreSubmitInfo times =
        INFO(TIMELINE_SEMAPHORE_SUBMIT_INFO, .waitSemaphoreValueCount = awaited > 0, .pWaitSemaphoreValues = &awaited,
             .signalSemaphoreValueCount = signalled > 0, .pSignalSemaphoreValues = &signalled);
    VkSubmitInfo info = INFO(SUBMIT_INFO, .pNext = &times, .waitSemaphoreCount = awaited > 0, .pWaitSemaphores = &timeline,
                             .pWaitDstStageMask = &(VkPipelineStageFlags){ALL_STAGES}, .commandBufferCount = count,
                             .pCommandBuffers = (VkCommandBuffer[]){primary, primary},
                             .signalSemaphoreCount = signalled > 0, .pSignalSemaphores = &timeline);
    MUST(vkQueueSubmit(queue, 1, &info, last_fence));
}

static void wait_for(void) {
    if (takes("device")) {
        MUST(vkDeviceWaitIdle(device));
    } else if (takes("fence")) {
        MUST(vkWaitForFences(device, 1, &last_fence, VK_TRUE, UINT64_MAX));
    } else if (takes("poll")) {
        while (vkGetFenceStatus(device, last_fence) == VK_NOT_READY) usleep(100);
    } else if (takes("semaphore")) {
        VkSemaphoreWaitInfo info =
            INFO(SEMAPHORE_WAIT_INFO, .semaphoreCount = 1, .pSemaphores = &timeline, .pValues = &(uint64_t){number()});
        MUST(vkWaitSemaphores(device, &info, UINT64_MAX));
    } else {
        MUST(vkQueueWaitIdle(queue));
    }
}

// Resources.

// As in real programs, it cannot be copied from, unless its name ends in `src`.
static Resource *make_buffer(const char *name, VkDeviceSize offset, VkDeviceSize size) {
    Resource *made = &resources[resource_count++];
    *made = (Resource){.name = name, .offset = offset, .size = size};
    bool is_source = strlen(name) >= 3 && !strcmp(name + strlen(name) - 3, "src");
    VkBufferCreateInfo info =
        INFO(BUFFER_CREATE_INFO, .size = size,
             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                      VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                      VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT |
                      VK_BUFFER_USAGE_TRANSFER_DST_BIT | (is_source ? VK_BUFFER_USAGE_TRANSFER_SRC_BIT : 0));
    made->buffer = MAKE(Buffer, &info);
    MUST(vkBindBufferMemory(device, made->buffer, heap, offset));
    return made;
}

static Resource *new_buffer(const char *name, VkDeviceSize size) {
    Resource *made = make_buffer(name, heap_used, size);
    if ((heap_used += (size + 255) / 256 * 256) > HEAP_BYTES) fail("the buffers are too large");
    return made;
}

static void buffer(void) {
    const char *name = word();
    uint32_t size = number(), given[2 * MOST] = {0};
    uint32_t *data = (uint32_t *)(heap_bytes + new_buffer(name, 4 * size)->offset);
    bool counts_up = takes("iota");
    uint32_t count = has_word() ? values(given) : 1;
    for (uint32_t i = 0; i < size; i++) data[i] = counts_up ? i : given[i < count ? i : count - 1];
}

static void image(void) {
    Resource *made = &resources[resource_count++];
    *made = (Resource){.name = word()};
    made->width = number(), made->height = number(), made->levels = number_or(1), made->layers = number_or(1);
    VkImageCreateInfo info =
        INFO(IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = VK_FORMAT_R8G8B8A8_UNORM,
             .extent = {made->width, made->height, 1}, .mipLevels = made->levels, .arrayLayers = made->layers,
             .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                      VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    made->image = MAKE(Image, &info);
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, made->image, &needs);
    MUST(vkBindImageMemory(device, made->image, allocate(needs.size), 0));
    change_layout(made, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    for (uint32_t level = 0, count = 0; level < made->levels; level++) {
        VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, made->layers},
                                    .imageExtent = {made->width >> level, made->height >> level, 1}};
        Resource *source = new_buffer("src", 4 * region.imageExtent.width * region.imageExtent.height * made->layers);
        for (VkDeviceSize i = 0; i < source->size; i++) heap_bytes[source->offset + i] = count++ % 251;
        vkCmdCopyBufferToImage(commands(), source->buffer, made->image, made->layout, 1, &region);
    }
}

static VkImageView view_of(Resource *image, uint32_t levels, uint32_t first_layer, uint32_t layers) {
    VkImageViewCreateInfo info =
        INFO(IMAGE_VIEW_CREATE_INFO, .image = image->image, .format = VK_FORMAT_R8G8B8A8_UNORM,
             .viewType = image->layers > 1 ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D,
             .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, first_layer, layers});
    return MAKE(ImageView, &info);
}

static void render_pass(Resource *image) {
    change_layout(image, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
    VkRenderingAttachmentInfo target =
        INFO(RENDERING_ATTACHMENT_INFO, .imageView = view_of(image, 1, 0, 1), .imageLayout = image->layout,
             .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .clearValue.color.float32 = {1, 0, 1, 0});
    VkRenderingInfo info = INFO(RENDERING_INFO, .renderArea.extent = {image->width, image->height}, .layerCount = 1,
                                .colorAttachmentCount = 1, .pColorAttachments = &target);
    vkCmdBeginRendering(commands(), &info);
    vkCmdEndRendering(commands());
}

// Descriptors.

static Descriptor *add_descriptor(VkDescriptorType type) {
    Descriptor *added = &descriptors[descriptor_count], *last = descriptor_count++ ? added - 1 : NULL;
    *added = (Descriptor){.type = type, .count = 1, .binding = last ? last->binding + !is_element : 0,
                          .element = is_element ? last->element + 1 : 0};
    is_element = false;
    return added;
}

static void bind_buffer(VkDescriptorType type) {
    Descriptor *added = add_descriptor(type);
    added->buffer.buffer = named(word())->buffer;
    uint32_t offset = 4 * number_or(0);
    added->buffer.range = has_word() ? 4 * number() : VK_WHOLE_SIZE;
    if (type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) added->dynamic_offset = offset;
    else added->buffer.offset = offset;
}

static void bind_image(bool is_sampled) {
    Resource *image = named(word());
    change_layout(image, is_sampled ? VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL : VK_IMAGE_LAYOUT_GENERAL);
    uint32_t first = number_or(0), layers = number_or(VK_REMAINING_ARRAY_LAYERS);
    VkSamplerCreateInfo nearest = INFO(SAMPLER_CREATE_INFO, .maxLod = VK_LOD_CLAMP_NONE);
    add_descriptor(is_sampled ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE)->image =
        (VkDescriptorImageInfo){MAKE(Sampler, &nearest), view_of(image, is_sampled ? image->levels : 1, first, layers),
                                image->layout};
}

static bool goes_by(const char *name) {
    return !strcmp(route, name);
}

static VkDescriptorSetLayout make_set_layout(void) {
    VkDescriptorSetLayoutBinding bindings[MOST] = {0};
    VkDescriptorBindingFlags flags[MOST];
    uint32_t count = 0;
    for (Descriptor *it = descriptors; it < descriptors + descriptor_count; it++) {
        bindings[it->binding] = (VkDescriptorSetLayoutBinding){it->binding, it->type, it->element + it->count, COMPUTE};
        flags[it->binding] = VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT | VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT;
        count = it->binding + 1;
    }
    VkDescriptorSetLayoutBindingFlagsCreateInfo late =
        INFO(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO, .bindingCount = count, .pBindingFlags = flags);
    VkDescriptorSetLayoutCreateInfo info = INFO(DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = count, .pBindings = bindings);
    if (goes_by("late")) info.pNext = &late, info.flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT;
    if (goes_by("push") || goes_by("push-template")) info.flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR;
    return MAKE(DescriptorSetLayout, &info);
}

static VkDescriptorSet allocate_set(VkDescriptorSetLayout shape) {
    VkDescriptorPoolSize sizes[MOST];
    for (uint32_t i = 0; i < descriptor_count; i++) sizes[i] = (VkDescriptorPoolSize){descriptors[i].type, descriptors[i].count};
    VkDescriptorPoolInlineUniformBlockCreateInfo blocks =
        INFO(DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO, .maxInlineUniformBlockBindings = 4);
    VkDescriptorPoolCreateInfo room =
        INFO(DESCRIPTOR_POOL_CREATE_INFO, .pNext = &blocks, .maxSets = 1, .poolSizeCount = descriptor_count,
             .pPoolSizes = sizes, .flags = goes_by("late") ? VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT : 0);
    VkDescriptorSetAllocateInfo one = INFO(DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = MAKE(DescriptorPool, &room),
                                           .descriptorSetCount = 1, .pSetLayouts = &shape);
    VkDescriptorSet set;
    MUST(vkAllocateDescriptorSets(device, &one, &set));
    return set;
}

static void bind_descriptors(VkDescriptorSetLayout shape, VkPipelineLayout layout) {
    bool is_pushed = goes_by("push") || goes_by("push-template");
    VkDescriptorSet set = is_pushed ? NULL : allocate_set(shape), first = goes_by("copy") ? allocate_set(shape) : set;
    VkWriteDescriptorSet writes[MOST];
    VkWriteDescriptorSetInlineUniformBlock blocks[MOST];
    VkCopyDescriptorSet copies[MOST];
    VkDescriptorUpdateTemplateEntry entries[MOST];
    VkDescriptorBufferInfo buffers[MOST];
    uint32_t offsets[MOST], offset_count = 0;
    for (uint32_t i = 0; i < descriptor_count; i++) {
        Descriptor *it = &descriptors[i];
        blocks[i] = (typeof(*blocks))INFO(WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK, .dataSize = it->count, .pData = it->block);
        buffers[i] = it->buffer;
        writes[i] = (typeof(*writes))INFO(
            WRITE_DESCRIPTOR_SET, .pNext = it->type == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK ? &blocks[i] : NULL,
            .dstSet = first, .dstBinding = it->binding, .dstArrayElement = it->element, .descriptorCount = it->count,
            .descriptorType = it->type, .pImageInfo = &it->image, .pBufferInfo = &buffers[i], .pTexelBufferView = &it->texels);
        copies[i] = (typeof(*copies))INFO(COPY_DESCRIPTOR_SET, .srcSet = first, .srcBinding = it->binding,
                                          .srcArrayElement = it->element, .dstSet = set, .dstBinding = it->binding,
                                          .dstArrayElement = it->element, .descriptorCount = it->count);
        entries[i] = (typeof(*entries)){it->binding, it->element, it->count, it->type, (char *)it->block - (char *)descriptors, sizeof *it};
        if (it->type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) offsets[offset_count++] = it->dynamic_offset;
    }
    VkDescriptorUpdateTemplateCreateInfo template =
        INFO(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO, .descriptorUpdateEntryCount = descriptor_count,
             .pDescriptorUpdateEntries = entries, .descriptorSetLayout = shape, .pipelineBindPoint = AT_COMPUTE,
             .pipelineLayout = layout, .templateType = is_pushed ? VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR : 0);
    if (goes_by("push")) {
        LOAD(vkCmdPushDescriptorSetKHR)(commands(), AT_COMPUTE, layout, 0, descriptor_count, writes);
    } else if (goes_by("push-template")) {
        LOAD(vkCmdPushDescriptorSetWithTemplateKHR)(commands(), MAKE(DescriptorUpdateTemplate, &template), layout, 0, descriptors);
    } else if (goes_by("template")) {
        vkUpdateDescriptorSetWithTemplate(device, set, MAKE(DescriptorUpdateTemplate, &template), descriptors);
    } else if (goes_by("spill")) {
        writes[0].descriptorCount = descriptor_count;
        vkUpdateDescriptorSets(device, 1, writes, 0, NULL);
    } else {
        vkUpdateDescriptorSets(device, descriptor_count, writes, 0, NULL);
        if (goes_by("copy")) vkUpdateDescriptorSets(device, 0, NULL, descriptor_count, copies);
    }
    if (!is_pushed) vkCmdBindDescriptorSets(commands(), AT_COMPUTE, layout, 0, 1, &set, offset_count, offsets);
    last_set = set;
}

// Binds all that a dispatch needs. The module is gone before the pipeline runs.
static VkCommandBuffer prepare(VkPipelineCreateFlags flags) {
    VkDescriptorSetLayout shape = make_set_layout();
    VkPushConstantRange range = {COMPUTE, 0, sizeof pushed};
    VkPipelineLayoutCreateInfo sets = INFO(PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &shape,
                                           .pushConstantRangeCount = 1, .pPushConstantRanges = &range);
    VkPipelineLayout layout = MAKE(PipelineLayout, &sets);

    static uint32_t code[1 << 18];
    FILE *file = shader_path ? fopen(shader_path, "rb") : NULL;
    if (!file) fail("no shader");
    VkShaderModuleCreateInfo module = INFO(SHADER_MODULE_CREATE_INFO, .pCode = code, .codeSize = fread(code, 1, sizeof code, file));
    fclose(file);
    VkSpecializationInfo specialization = {constant_count, constants, 4 * constant_count, constant_values};
    VkComputePipelineCreateInfo info =
        INFO(COMPUTE_PIPELINE_CREATE_INFO, .flags = flags, .layout = layout,
             .stage = INFO(PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = COMPUTE, .pName = "main", .pSpecializationInfo = &specialization));
    if (is_inline) info.stage.pNext = &module;
    else MUST(vkCreateShaderModule(device, &module, NULL, &info.stage.module));
    VkPipeline pipeline;
    MUST(vkCreateComputePipelines(device, NULL, 1, &info, NULL, &pipeline));
    keep(vkDestroyPipeline, pipeline);
    vkDestroyShaderModule(device, info.stage.module, NULL);
    memset(code, 0, module.codeSize);
    if (shader_name) set_name(VK_OBJECT_TYPE_PIPELINE, pipeline, shader_name);

    vkCmdBindPipeline(commands(), AT_COMPUTE, pipeline);
    if (descriptor_count) bind_descriptors(shape, layout);
    for (uint32_t i = 0; i < pushed_count; i++) vkCmdPushConstants(commands(), layout, COMPUTE, 4 * i, 4, &pushed[i]);
    return commands();
}

// Statements. Each function says whether the statement was one of its own.

static bool run_resources(void) {
    if (takes("buffer")) {
        buffer();
    } else if (takes("alias")) {
        const char *name = word();
        VkDeviceSize offset = named(word())->offset;
        offset += 4 * number();
        make_buffer(name, offset, 4 * number());
    } else if (takes("image")) {
        image();
    } else if (takes("name")) {
        if (takes("shader")) return (shader_name = word());
        VkBuffer buffer = named(word())->buffer;
        set_name(VK_OBJECT_TYPE_BUFFER, buffer, word());
    } else if (takes("destroy")) {
        VkBuffer buffer = named(word())->buffer;
        for (int i = 0; i < kept_count; i++)
            if (kept[i].object == buffer) kept[i].object = NULL;
        vkDestroyBuffer(device, buffer, NULL);
    } else {
        return false;
    }
    return true;
}

static bool run_bindings(void) {
    if (takes("shader")) {
        shader_path = word(), is_inline = takes("inline"), constant_count = 0;
    } else if (takes("spec")) {
        constants[constant_count] = (VkSpecializationMapEntry){number(), 4 * constant_count, 4};
        constant_values[constant_count++] = number();
    } else if (takes("bind")) {
        descriptor_count = 0;
    } else if (takes("element")) {
        is_element = true;
    } else if (takes("storage")) {
        bind_buffer(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
    } else if (takes("uniform")) {
        bind_buffer(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
    } else if (takes("dynamic")) {
        bind_buffer(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC);
    } else if (takes("texels")) {
        VkBufferViewCreateInfo info =
            INFO(BUFFER_VIEW_CREATE_INFO, .buffer = named(word())->buffer, .format = VK_FORMAT_R32_UINT, .range = VK_WHOLE_SIZE);
        add_descriptor(VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER)->texels = MAKE(BufferView, &info);
    } else if (takes("block")) {
        Descriptor *added = add_descriptor(VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK);
        added->count = 4 * values(added->block);
    } else if (takes("storage-image")) {
        bind_image(false);
    } else if (takes("sampled")) {
        bind_image(true);
    } else if (takes("by")) {
        route = word();
    } else if (takes("rebind")) {
        VkDescriptorBufferInfo whole = {named(word())->buffer, 0, VK_WHOLE_SIZE};
        VkWriteDescriptorSet write = INFO(WRITE_DESCRIPTOR_SET, .dstSet = last_set, .descriptorCount = 1,
                                          .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &whole);
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    } else if (takes("push")) {
        pushed_count = values(pushed);
    } else {
        return false;
    }
    return true;
}

static bool run_commands(void) {
    if (takes("dispatch")) {
        uint32_t x = number(), y = number_or(1), z = number_or(1);
        vkCmdDispatch(prepare(0), x, y, z);
    } else if (takes("base")) {
        uint32_t at[2 * MOST];
        values(at);
        vkCmdDispatchBase(prepare(VK_PIPELINE_CREATE_DISPATCH_BASE_BIT), at[0], at[1], at[2], at[3], at[4], at[5]);
    } else if (takes("indirect")) {
        vkCmdDispatchIndirect(prepare(0), named(word())->buffer, 0);
    } else if (takes("if")) {
        VkConditionalRenderingBeginInfoEXT info = INFO(CONDITIONAL_RENDERING_BEGIN_INFO_EXT, .buffer = named(word())->buffer);
        LOAD(vkCmdBeginConditionalRenderingEXT)(commands(), &info);
    } else if (takes("endif")) {
        LOAD(vkCmdEndConditionalRenderingEXT)(commands());
    } else if (takes("barrier")) {
        vkCmdPipelineBarrier(commands(), ALL_STAGES, ALL_STAGES, 0, 1, &ALL_MEMORY, 0, NULL, 0, NULL);
    } else if (takes("barrier2")) {
        VkMemoryBarrier2 all = INFO(MEMORY_BARRIER_2, .srcStageMask = ALL_STAGES, .srcAccessMask = ALL_MEMORY.srcAccessMask,
                                    .dstStageMask = ALL_STAGES, .dstAccessMask = ALL_MEMORY.dstAccessMask);
        VkDependencyInfo info = INFO(DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &all);
        vkCmdPipelineBarrier2(commands(), &info);
    } else if (takes("order")) {
        uint32_t from = number(), from_access = number(), to = number(), to_access = number(), is_ranged = has_word();
        VkMemoryBarrier all = INFO(MEMORY_BARRIER, .srcAccessMask = from_access, .dstAccessMask = to_access);
        VkBufferMemoryBarrier range = INFO(BUFFER_MEMORY_BARRIER, .srcAccessMask = from_access, .dstAccessMask = to_access);
        if (is_ranged) range.buffer = named(word())->buffer, range.offset = 4 * number(), range.size = 4 * number();
        vkCmdPipelineBarrier(commands(), from, to, 0, !is_ranged, &all, is_ranged, &range, 0, NULL);
    } else if (takes("event")) {
        VkEvent event = MAKE(Event, &(VkEventCreateInfo)INFO(EVENT_CREATE_INFO));
        vkCmdSetEvent(commands(), event, ALL_STAGES);
        vkCmdWaitEvents(commands(), 1, &event, ALL_STAGES, ALL_STAGES, 1, &ALL_MEMORY, 0, NULL, 0, NULL);
    } else if (takes("fill")) {
        VkBuffer buffer = named(word())->buffer;
        vkCmdFillBuffer(commands(), buffer, 0, VK_WHOLE_SIZE, number());
    } else if (takes("copy")) {
        Resource *from = named(word()), *to = named(word());
        vkCmdCopyBuffer(commands(), from->buffer, to->buffer, 1, &(VkBufferCopy){0, 0, from->size});
    } else if (takes("pass")) {
        render_pass(named(word()));
    } else if (takes("begin")) {
        primary = begin(VK_COMMAND_BUFFER_LEVEL_PRIMARY, takes("once")           ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                                         : takes("simultaneous") ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
                                                                                 : 0);
    } else if (takes("secondary")) {
        commands();
        secondary = begin(VK_COMMAND_BUFFER_LEVEL_SECONDARY, takes("simultaneous") ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0);
    } else if (takes("end")) {
        MUST(vkEndCommandBuffer(secondary));
        recording = primary;
    } else if (takes("execute")) {
        vkCmdExecuteCommands(commands(), 1, &secondary);
    } else {
        return false;
    }
    return true;
}

static void print(bool as_floats) {
    Resource *buffer = named(word());
    printf("%s =", buffer->name);
    for (char *at = heap_bytes + buffer->offset; at < heap_bytes + buffer->offset + buffer->size; at += 4)
        as_floats ? printf(" %g", *(float *)at) : printf(" %u", *(uint32_t *)at);
    puts("");
}

static bool run_host(void) {
    if (takes("submit")) {
        submit();
    } else if (takes("signal")) {
        VkSemaphoreSignalInfo info = INFO(SEMAPHORE_SIGNAL_INFO, .semaphore = timeline, .value = number());
        MUST(vkSignalSemaphore(device, &info));
    } else if (takes("wait")) {
        wait_for();
    } else if (takes("poke")) {
        uint32_t *words = (uint32_t *)(heap_bytes + named(word())->offset), at = number();
        words[at] = number();
    } else if (takes("move")) {
        Resource *from = named(word()), *to = named(word());
        memcpy(heap_bytes + to->offset, heap_bytes + from->offset, from->size);
    } else if (takes("print")) {
        print(false);
    } else if (takes("floats")) {
        print(true);
    } else if (takes("say")) {
        puts(word());
    } else if (takes("extensions")) {
        VkExtensionProperties *list;
        for (uint32_t i = 0, count = list_extensions(&list); i < count; i++) puts(list[i].extensionName);
    } else if (takes("close")) {
        close_device();
    } else if (takes("quit")) {
        _exit(0);
    } else {
        return false;
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) fail("give one script");
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char *script = strdup(argv[1]), *statement; (statement = strsep(&script, ";\n"));) {
        word_count = next_word = 0;
        for (char *it = strtok(statement, " "); it && word_count < MOST; it = strtok(NULL, " ")) words[word_count++] = it;
        if (has_word() && !device) open_device(takes("robust"));
        if (has_word() && !run_resources() && !run_bindings() && !run_commands() && !run_host()) fail(words[0]);
        if (has_word()) fail(words[next_word]);
    }
}
