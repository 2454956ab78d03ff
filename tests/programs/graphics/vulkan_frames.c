/* Makes a Vulkan instance and device twice, and each time presents three images to a window. */
#define VK_USE_PLATFORM_XLIB_KHR
#include <assert.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

static void present(VkDevice device, VkSurfaceKHR surface)
{
    VkSwapchainCreateInfoKHR info = {TYPE(SWAPCHAIN_CREATE_INFO_KHR),
                                     .surface = surface,
                                     .minImageCount = 3,
                                     .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
                                     .imageExtent = {64, 64},
                                     .imageArrayLayers = 1,
                                     .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                     .preTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
                                     .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR};
    VkSwapchainKHR swapchain;
    VkQueue queue;
    VkFence fence;
    vkGetDeviceQueue(device, 0, 0, &queue);
    vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence);
    VkResult result = vkCreateSwapchainKHR(device, &info, NULL, &swapchain);
    PFN_vkWaitForFences wait = (PFN_vkWaitForFences)vkGetDeviceProcAddr(device, "vkWaitForFences");
    for (int i = 0; i < 3; i++) {
        uint32_t image;
        assert(result == VK_SUCCESS);
        vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, VK_NULL_HANDLE, fence, &image);
        wait(device, 1, &fence, VK_TRUE, UINT64_MAX);
        vkResetFences(device, 1, &fence);
        result = vkQueuePresentKHR(queue, &(VkPresentInfoKHR){TYPE(PRESENT_INFO_KHR), .swapchainCount = 1,
                                                              .pSwapchains = &swapchain, .pImageIndices = &image});
    }
    vkDeviceWaitIdle(device);
    vkDestroySwapchainKHR(device, swapchain, NULL);
    vkDestroyFence(device, fence, NULL);
}

static void run(Display *display, Window window)
{
    const char *extensions[] = {"VK_KHR_surface", "VK_KHR_xlib_surface", "VK_KHR_swapchain"};
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkSurfaceKHR surface;
    VkInstanceCreateInfo instance_info = {TYPE(INSTANCE_CREATE_INFO), .enabledExtensionCount = 2,
                                          .ppEnabledExtensionNames = extensions};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                                      .enabledExtensionCount = 1, .ppEnabledExtensionNames = extensions + 2};
    VkXlibSurfaceCreateInfoKHR surface_info = {TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = display, .window = window};
    VkResult result = vkCreateInstance(&instance_info, NULL, &instance);
    assert(result == VK_SUCCESS);
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
    result = vkCreateDevice(physical, &device_info, NULL, &device);
    assert(result == VK_SUCCESS && !vkGetDeviceProcAddr(device, "vkCmdTraceRaysKHR"));
    vkCreateXlibSurfaceKHR(instance, &surface_info, NULL, &surface);
    present(device, surface);
    vkDestroyDevice(device, NULL);
    vkDestroySurfaceKHR(instance, surface, NULL);
    vkDestroyInstance(instance, NULL);
}

int main(void)
{
    Display *display = XOpenDisplay(NULL);
    assert(display);
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 64, 64, 0, 0, 0);
    run(display, window);
    run(display, window);
}
