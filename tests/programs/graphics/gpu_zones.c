#include "surfaceless.h"

#include "../../../include/hotlens_gl.h"

int main(void)
{
    static struct hl_gl gpu;
    struct surfaceless gl = make_context(EGL_OPENGL_API, 3);
    hl_gl_init(&gpu, "GPU", eglGetProcAddress);
    for (int i = 0; i < 5; i++) {
        {
            HL_GL_ZONE(&gpu, "outer");
            draw_frames(&gl, 1);
            HL_GL_ZONE(&gpu, "inner");
            draw_frames(&gl, 1);
        }
        hl_gl_collect(&gpu);
    }
    glFinish();
    hl_gl_destroy(&gpu);
    CHECK(glGetError() == GL_NO_ERROR);
}
