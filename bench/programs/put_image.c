/* Preloaded, it changes how Mesa's pictures reach the X server: in strips with -DSTRIPS, and otherwise not at all. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#ifdef STRIPS
enum {
    STRIP_BYTES = 1 << 18
};

unsigned xcb_put_image(void *connection, uint8_t format, uint32_t window, uint32_t gc, uint16_t width, uint16_t height,
                       int16_t x, int16_t y, uint8_t pad, uint8_t depth, uint32_t size, const uint8_t *pixels)
{
    __typeof__(xcb_put_image) *put = dlsym(RTLD_NEXT, "xcb_put_image");
    void (*discard_reply)(void *, unsigned) = dlsym(RTLD_NEXT, "xcb_discard_reply");
    uint32_t stride = size / height;
    for (uint32_t row = 0, rows = STRIP_BYTES / stride; row < height; row += rows) {
        rows = rows < height - row ? rows : height - row;
        discard_reply(connection, put(connection, format, window, gc, width, rows, x, y + row, pad, depth,
                                      rows * stride, pixels + row * stride));
    }
    return 0;
}
#else
int xcb_put_image(void)
{
    return 0;
}

int XShmPutImage(void)
{
    return 1;
}
#endif
