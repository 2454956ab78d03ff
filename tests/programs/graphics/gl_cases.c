/* GL programs whose calls, frames and bytes are known. Each checks what it sees of the GL, and fails if that is off. */
#include "surfaceless.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char bytes[1 << 20];

static void *five_frames(void *is_es)
{
    struct surfaceless gl = is_es ? make_context(EGL_OPENGL_ES_API, 2) : make_context(EGL_OPENGL_API, 2);
    draw_frames(&gl, 5);
    CHECK(glGetError() == GL_NO_ERROR);
    eglReleaseThread();
    eglDestroyContext(gl.display, gl.context);
    return NULL;
}

static void family(void)
{
    pthread_t threads[2];
    int status;
    if (!fork()) {
        five_frames(NULL);
        exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    five_frames(NULL);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, five_frames, i ? bytes : NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* 1,111,111 bytes, with a digit for each way. */
static void fill_buffers(void)
{
    glBindBuffer(GL_ARRAY_BUFFER, 1);
    glBufferData(GL_ARRAY_BUFFER, 100000, NULL, GL_STREAM_DRAW);
    glBufferSubData(GL_ARRAY_BUFFER, 5, 1, bytes);
    CHECK(glMapBufferRange(GL_ARRAY_BUFFER, 7, 10, GL_MAP_WRITE_BIT) && glUnmapBuffer(GL_ARRAY_BUFFER));
    CHECK(glMapBufferRange(GL_ARRAY_BUFFER, 0, 777, GL_MAP_READ_BIT) && glUnmapBuffer(GL_ARRAY_BUFFER));
    CHECK(glMapBufferRange(GL_ARRAY_BUFFER, 0, 777, GL_MAP_WRITE_BIT | GL_MAP_FLUSH_EXPLICIT_BIT));
    glFlushMappedBufferRange(GL_ARRAY_BUFFER, 3, 100);
    glUnmapBuffer(GL_ARRAY_BUFFER);
    glNamedBufferSubData(1, 0, 1000, bytes);
    CHECK(glMapBuffer(GL_ARRAY_BUFFER, GL_WRITE_ONLY) && glUnmapBuffer(GL_ARRAY_BUFFER));
    CHECK(glMapBuffer(GL_ARRAY_BUFFER, GL_READ_ONLY) && glUnmapBuffer(GL_ARRAY_BUFFER));
    glNamedBufferData(1, 10000, NULL, GL_STREAM_DRAW);
    CHECK(glMapNamedBuffer(1, GL_READ_WRITE) && glUnmapNamedBuffer(1));
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 2);
    glBufferData(GL_PIXEL_UNPACK_BUFFER, 1000000, bytes, GL_STREAM_DRAW);
}

static void uploads(void)
{
    make_context(EGL_OPENGL_API, 2);
    fill_buffers();
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 32, 32, 0, GL_RGBA, GL_UNSIGNED_BYTE, (void *)64);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 32, 32, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glTexImage2D(GL_PROXY_TEXTURE_2D, 0, GL_RGBA, 32, 32, 0, GL_RGBA, GL_UNSIGNED_BYTE, bytes);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 1, 1, 5, 7, GL_RGB, GL_UNSIGNED_SHORT_5_6_5, bytes);
    glCompressedTexImage2D(GL_TEXTURE_2D, 1, GL_COMPRESSED_RED_RGTC1, 16, 16, 0, 128, bytes);
    glTexImage3D(GL_TEXTURE_3D, 0, GL_RG32F, 2, 3, 4, 0, GL_RG, GL_FLOAT, bytes);
    glPixelStorei(GL_UNPACK_ROW_LENGTH, 100);
    glPixelStorei(GL_UNPACK_SKIP_ROWS, 9);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 3, 3, GL_RGB, GL_UNSIGNED_BYTE, bytes);
    CHECK(glGetError() == GL_NO_ERROR);
}

static void textures_from_input(void)
{
    int format, type, width, height, depth, alignment;
    make_context(EGL_OPENGL_API, 2);
    while (scanf("%d %d %*d %d %d %d %d", &format, &type, &width, &height, &depth, &alignment) == 6) {
        glPixelStorei(GL_UNPACK_ALIGNMENT, alignment);
        glTexImage3D(GL_TEXTURE_3D, 0, GL_RGBA, width, height, depth, 0, format, type, bytes);
        CHECK(glGetError() == GL_NO_ERROR);
    }
}

static void own_queries(const struct surfaceless *gl)
{
    /* A name that it never asked for, as old programs use. */
    GLuint samples = 7, results[2] = {7, 7};
    draw_frames(gl, 1);
    CHECK(!glIsQuery(1));
    draw_frames(gl, 1);
    for (GLuint name = 1; name < 9; name++) {
        glBeginQuery(GL_SAMPLES_PASSED, name);
        glRectf(-1, -1, 1, 1);
        glEndQuery(GL_SAMPLES_PASSED);
        draw_frames(gl, 1);
        glGetQueryObjectuiv(name, GL_QUERY_RESULT, &samples);
        CHECK(samples == 64 * 64);
    }
    glBindBuffer(GL_QUERY_BUFFER, 1);
    glBufferData(GL_QUERY_BUFFER, sizeof results, results, GL_STREAM_READ);
    glBeginQuery(GL_TIME_ELAPSED, 1000);
    draw_frames(gl, 2);
    glEndQuery(GL_TIME_ELAPSED);
    glGetBufferSubData(GL_QUERY_BUFFER, 0, sizeof results, results);
    CHECK(results[0] == 7 && results[1] == 7);
}

static void undisturbed(void)
{
    struct surfaceless gl = make_context(EGL_OPENGL_API, 2);
    glEnable(0);
    draw_frames(&gl, 2);
    CHECK(glGetError() == GL_INVALID_ENUM);
    glNewList(1, GL_COMPILE);
    glClear(GL_COLOR_BUFFER_BIT);
    glFlush();
    glEndList();
    glBegin(GL_POINTS);
    glCallList(2);
    glVertex2f(0, 0);
    glEnd();
    draw_frames(&gl, 1);
    glCallList(1);
    own_queries(&gl);
    CHECK(glGetError() == GL_NO_ERROR);
}

static void split_primitive(void)
{
    glNewList(1, GL_COMPILE);
    glBegin(GL_POINTS);
    glEndList();
    glNewList(2, GL_COMPILE);
    glEnd();
    glEndList();
    glCallList(1);
    glVertex2f(0, 0);
    glCallList(2);
    glCallList(1);
    glEnd();
    glBegin(GL_POINTS);
    glCallList(2);
}

static void refused_list(void)
{
    glNewList(0, GL_COMPILE);
    CHECK(glGetError() == GL_INVALID_VALUE);
}

static void listed_query(const struct surfaceless *gl)
{
    GLuint samples = 0;
    glNewList(1, GL_COMPILE);
    glBeginQuery(GL_SAMPLES_PASSED, 1);
    glRectf(-1, -1, 1, 1);
    glEndQuery(GL_SAMPLES_PASSED);
    glEndList();
    draw_frames(gl, 1);
    glCallList(1);
    glGetQueryObjectuiv(1, GL_QUERY_RESULT, &samples);
    CHECK(samples == 64 * 64);
}

static void pending_egl_error(void)
{
    glBindBuffer(GL_ARRAY_BUFFER, 1);
    glBufferData(GL_ARRAY_BUFFER, 16, NULL, GL_STREAM_DRAW);
    eglBindAPI(0);
    CHECK(glMapBuffer(GL_ARRAY_BUFFER, GL_WRITE_ONLY));
    CHECK(eglGetError() == EGL_BAD_PARAMETER);
}

static void after(const char *oddity)
{
    struct surfaceless gl = make_context(EGL_OPENGL_API, 2);
    if (!strcmp(oddity, "split primitive"))
        split_primitive();
    else if (!strcmp(oddity, "refused list"))
        refused_list();
    else if (!strcmp(oddity, "listed query"))
        listed_query(&gl);
    else
        pending_egl_error();
    draw_frames(&gl, 2);
    CHECK(glGetError() == GL_NO_ERROR);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "gl";
    if (!strcmp(name, "family"))
        family();
    else if (!strcmp(name, "uploads"))
        uploads();
    else if (!strcmp(name, "textures"))
        textures_from_input();
    else if (!strcmp(name, "undisturbed"))
        undisturbed();
    else if (!strcmp(name, "after"))
        after(argv[2]);
    else
        five_frames(strcmp(name, "es") ? NULL : bytes);
}
