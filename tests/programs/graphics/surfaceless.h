/* A GL context with no window. */
#pragma once

#ifdef EPOXY
#include <epoxy/egl.h>
#else
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (void)(fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

struct surfaceless {
    EGLDisplay display;
    EGLSurface surface;
    EGLContext context;
};

static inline struct surfaceless make_context(EGLenum api, int version)
{
    struct surfaceless made = {eglGetDisplay(EGL_DEFAULT_DISPLAY), NULL, NULL};
    EGLConfig config;
    EGLint count;
    CHECK(eglInitialize(made.display, NULL, NULL) && eglBindAPI(api));
    CHECK(eglChooseConfig(made.display,
                          (EGLint[]){EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT,
                                     EGL_RED_SIZE, 8, EGL_NONE},
                          &config, 1, &count) &&
          count);
    made.surface = eglCreatePbufferSurface(made.display, config, (EGLint[]){EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE});
    made.context =
        eglCreateContext(made.display, config, NULL, (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, version, EGL_NONE});
    CHECK(eglMakeCurrent(made.display, made.surface, made.surface, made.context));
    return made;
}

static inline void draw_frames(const struct surfaceless *gl, int count)
{
    for (int i = 0; i < count; i++) {
        glClear(GL_COLOR_BUFFER_BIT);
        glClear(GL_COLOR_BUFFER_BIT);
        glFinish();
        eglSwapBuffers(gl->display, gl->surface);
    }
}
