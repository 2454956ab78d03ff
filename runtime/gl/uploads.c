#include "gl/uploads.h"

#include <GL/gl.h>
#include <GL/glext.h>

#include "gl/context.h"

#define GL_HALF_FLOAT_OES 0x8D61

static int components(GLenum format)
{
    switch (format) {
    case GL_RGBA:
    case GL_BGRA:
    case GL_RGBA_INTEGER:
    case GL_BGRA_INTEGER:
    case GL_ABGR_EXT:
    case GL_SRGB_ALPHA:
        return 4;
    case GL_RGB:
    case GL_BGR:
    case GL_RGB_INTEGER:
    case GL_BGR_INTEGER:
    case GL_SRGB:
        return 3;
    case GL_RG:
    case GL_RG_INTEGER:
    case GL_LUMINANCE_ALPHA:
    case GL_LUMINANCE_ALPHA_INTEGER_EXT:
        return 2;
    default:
        return 1;
    }
}

static int bits_per_pixel(GLenum format, GLenum type)
{
    switch (type) {
    case GL_BITMAP:
        return 1;
    case GL_BYTE:
    case GL_UNSIGNED_BYTE:
        return 8 * components(format);
    case GL_SHORT:
    case GL_UNSIGNED_SHORT:
    case GL_HALF_FLOAT:
    case GL_HALF_FLOAT_OES:
        return 16 * components(format);
    case GL_INT:
    case GL_UNSIGNED_INT:
    case GL_FLOAT:
        return 32 * components(format);
    case GL_UNSIGNED_BYTE_3_3_2:
    case GL_UNSIGNED_BYTE_2_3_3_REV:
        return 8;
    case GL_UNSIGNED_SHORT_5_6_5:
    case GL_UNSIGNED_SHORT_5_6_5_REV:
    case GL_UNSIGNED_SHORT_4_4_4_4:
    case GL_UNSIGNED_SHORT_4_4_4_4_REV:
    case GL_UNSIGNED_SHORT_5_5_5_1:
    case GL_UNSIGNED_SHORT_1_5_5_5_REV:
    case GL_UNSIGNED_SHORT_8_8_MESA:
    case GL_UNSIGNED_SHORT_8_8_REV_MESA:
        return 16;
    case GL_UNSIGNED_INT_8_8_8_8:
    case GL_UNSIGNED_INT_8_8_8_8_REV:
    case GL_UNSIGNED_INT_10_10_10_2:
    case GL_UNSIGNED_INT_2_10_10_10_REV:
    case GL_UNSIGNED_INT_24_8:
    case GL_UNSIGNED_INT_10F_11F_11F_REV:
    case GL_UNSIGNED_INT_5_9_9_9_REV:
        return 32;
    case GL_FLOAT_32_UNSIGNED_INT_24_8_REV:
        return 64;
    default:
        return 0;
    }
}

/* Pixel-store state says where the pixels lie. The padding and the parts that it skips are not moved. */
static int64_t pixel_bytes(const struct call *call)
{
    GLsizei width = call_argument(call, 4, 1), height = call_argument(call, 5, 1), depth = call_argument(call, 6, 1);
    int64_t bytes = ((int64_t)width * bits_per_pixel(call_argument(call, 2, 0), call_argument(call, 3, 0)) + 7) / 8;
    if (width < 0 || height < 0 || depth < 0 || __builtin_mul_overflow(bytes, (int64_t)height * depth, &bytes))
        return 0;
    return bytes;
}

static bool is_proxy(GLenum target)
{
    return target == GL_PROXY_TEXTURE_1D || target == GL_PROXY_TEXTURE_2D || target == GL_PROXY_TEXTURE_3D ||
           target == GL_PROXY_TEXTURE_1D_ARRAY || target == GL_PROXY_TEXTURE_2D_ARRAY ||
           target == GL_PROXY_TEXTURE_RECTANGLE || target == GL_PROXY_TEXTURE_CUBE_MAP ||
           target == GL_PROXY_TEXTURE_CUBE_MAP_ARRAY;
}

/* What comes from a pixel buffer was counted when the buffer was filled. */
static bool reads_program_memory(const struct call *call)
{
    if (!call_argument(call, 1, 0) || is_proxy(call_argument(call, 0, 0)))
        return false;
    const struct context *context = context_current();
    int buffer = 0;
    if (context && context->has_pixel_buffers)
        context->gl.get_integer(GL_PIXEL_UNPACK_BUFFER_BINDING, &buffer);
    return !buffer;
}

static int64_t mapped_buffer_size(const struct call *call)
{
    const struct context *context = context_current();
    if (!context)
        return 0;
    const char *name = command_name(call->command);
    buffer_getter *get_parameter = !strstr(name, "Named") ? context->get_bound_buffer
                                   : strstr(name, "EXT")  ? context->get_named_buffer_ext
                                                          : context->get_named_buffer;
    GLint size = 0;
    if (get_parameter)
        get_parameter(call_argument(call, 1, call_argument(call, 2, 0)), GL_BUFFER_SIZE, &size);
    return size;
}

static int64_t buffer_bytes(const struct call *call)
{
    switch (call->command->role) {
    case ROLE_BUFFER_DATA:
        return call_argument(call, 1, 0) ? call_argument(call, 0, 0) : 0;
    case ROLE_MAP_RANGE: {
        GLbitfield access = call_argument(call, 1, 0) & (GL_MAP_WRITE_BIT | GL_MAP_FLUSH_EXPLICIT_BIT);
        return call->result && access == GL_MAP_WRITE_BIT ? call_argument(call, 0, 0) : 0;
    }
    case ROLE_FLUSH_RANGE:
        return call_argument(call, 0, 0);
    case ROLE_MAP_BUFFER:
        return call->result && (GLenum)call_argument(call, 0, 0) != GL_READ_ONLY ? mapped_buffer_size(call) : 0;
    default:
        return 0;
    }
}

static int64_t texture_bytes(const struct call *call)
{
    switch (call->command->role) {
    case ROLE_TEXTURE:
        return reads_program_memory(call) ? pixel_bytes(call) : 0;
    case ROLE_COMPRESSED_TEXTURE:
        return reads_program_memory(call) ? (GLsizei)call_argument(call, 2, 0) : 0;
    default:
        return 0;
    }
}

void uploads_count(const struct call *call)
{
    int64_t bytes = buffer_bytes(call);
    if (bytes > 0)
        HL_COUNT("GL buffer bytes", bytes);
    bytes = texture_bytes(call);
    if (bytes > 0)
        HL_COUNT("GL texture bytes", bytes);
}
