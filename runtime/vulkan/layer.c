/* A Vulkan layer that times every command. The loader asks it for each function of each instance and device, and gets
 * a stub for the next layer's, so a call needs no dispatch here. */
#include <hotlens.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

#include "calls/stubs.h"

extern bool hotlens_gl_marks_frames __attribute__((weak, visibility("default")));

/* The next layer, for an instance or a device. */
struct link {
    struct link *next;
    const void *key;
    void *handle;
    PFN_vkVoidFunction (*get_address)(void *handle, const char *name);
    void (*destroy)(void *handle, const VkAllocationCallbacks *allocator);
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *links;

/* An instance and its physical devices start with the same pointer, the loader's dispatch table. */
static struct link **find_link(const void *handle)
{
    struct link **place = &links;
    while (*place && (*place)->key != *(void *const *)handle)
        place = &(*place)->next;
    return place;
}

static struct link link_of(const void *handle)
{
    pthread_mutex_lock(&lock);
    const struct link *found = *find_link(handle);
    struct link link = found ? *found : (struct link){0};
    pthread_mutex_unlock(&lock);
    return link;
}

/* Takes `link`, and frees it unless the object was made. */
static VkResult keep_link(struct link *link, VkResult result, void *handle, void *get_address, const char *destroyer)
{
    if (result != VK_SUCCESS) {
        free(link);
        return result;
    }
    *link = (struct link){NULL, *(void **)handle, handle, get_address, NULL};
    /* Later, the loader would answer from its finished table, with this layer's own function. */
    link->destroy = (void *)link->get_address(handle, destroyer);
    pthread_mutex_lock(&lock);
    link->next = links;
    links = link;
    pthread_mutex_unlock(&lock);
    return result;
}

static void destroy(void *handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    pthread_mutex_lock(&lock);
    struct link **place = find_link(handle), *link = *place;
    *place = link->next;
    pthread_mutex_unlock(&lock);
    link->destroy(handle, allocator);
    free(link);
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *instance)
{
    VkLayerInstanceCreateInfo *chain = (void *)info->pNext;
    while (chain->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO || chain->function != VK_LAYER_LINK_INFO)
        chain = (void *)chain->pNext;
    PFN_vkGetInstanceProcAddr get_address = chain->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    chain->u.pLayerInfo = chain->u.pLayerInfo->pNext;
    struct link *link = malloc(sizeof *link);
    if (!link)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkResult result = ((PFN_vkCreateInstance)get_address(NULL, "vkCreateInstance"))(info, allocator, instance);
    return keep_link(link, result, *instance, get_address, "vkDestroyInstance");
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *chain = (void *)info->pNext;
    while (chain->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO || chain->function != VK_LAYER_LINK_INFO)
        chain = (void *)chain->pNext;
    const VkLayerDeviceLink *next = chain->u.pLayerInfo;
    chain->u.pLayerInfo = next->pNext;
    struct link *link = malloc(sizeof *link);
    if (!link)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)next->pfnNextGetInstanceProcAddr(link_of(physical).handle, "vkCreateDevice");
    VkResult result = create(physical, info, allocator, device);
    return keep_link(link, result, *device, next->pfnNextGetDeviceProcAddr, "vkDestroyDevice");
}

static PFN_vkVoidFunction timed(const char *name, void *function)
{
    return stub_for(command_find(name), function);
}

static PFN_vkVoidFunction next_address(void *handle, const char *name)
{
    struct link link = handle ? link_of(handle) : (struct link){0};
    return link.get_address ? timed(name, link.get_address(handle, name)) : NULL;
}

static PFN_vkVoidFunction device_address(VkDevice device, const char *name)
{
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)device_address;
    return strcmp(name, "vkDestroyDevice") ? next_address(device, name) : timed(name, destroy);
}

static PFN_vkVoidFunction instance_address(VkInstance instance, const char *name)
{
    if (!strcmp(name, "vkGetInstanceProcAddr"))
        return (PFN_vkVoidFunction)instance_address;
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)device_address;
    if (!strcmp(name, "vkCreateInstance"))
        return timed(name, create_instance);
    if (!strcmp(name, "vkDestroyInstance"))
        return timed(name, destroy);
    if (!strcmp(name, "vkCreateDevice"))
        return timed(name, create_device);
    return strcmp(name, "vkDestroyDevice") ? next_address(instance, name) : timed(name, destroy);
}

VK_LAYER_EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    if (pVersionStruct->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = instance_address;
    pVersionStruct->pfnGetDeviceProcAddr = device_address;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

void api_before(const struct call *call)
{
    (void)call;
}

/* Presenting is the only role. */
void api_after(struct call *call)
{
    (void)call;
    if (!&hotlens_gl_marks_frames || !__atomic_load_n(&hotlens_gl_marks_frames, __ATOMIC_RELAXED))
        hl_frame();
}
