/* A libEGL with an OpenGL ES timer whose every query is ready. glEnable() stands for a jump of the GPU's clock. */
#include <stdlib.h>
#include <string.h>

static int disjoint, queries;
int questions; /* about queries */

int eglMakeCurrent(void)
{
    return 1;
}

void glEnable(void)
{
    disjoint = 1;
}

void glClear(void)
{
}

void glFlush(void)
{
}

void glFenceSync(void)
{
}

void glGetIntegerv(int name, int *value)
{
    *value = name == 0x8FBB && disjoint;
    disjoint &= name != 0x8FBB;
}

static const char *get_string(int name)
{
    if (getenv("OLD_GL_EXTENSIONS"))
        return name == 0x1F02 ? "2.1" : getenv("OLD_GL_EXTENSIONS");
    return name == 0x1F02 ? "OpenGL ES 2.0" : "GL_EXT_disjoint_timer_query";
}

static void gen_query(int count, int *query)
{
    *query = queries += count;
}

static void get_query(int query, int name, int *value)
{
    (void)query, (void)name;
    *value = 64;
    questions++;
}

void *eglGetProcAddress(const char *name)
{
    return !strcmp(name, "glGetString")       ? (void *)get_string
           : !strncmp(name, "glGenQ", 6)      ? (void *)gen_query
           : !strncmp(name, "glGetQuery", 10) ? (void *)get_query
           : strcmp(name, "glGetIntegerv")    ? (void *)glFlush
                                              : NULL; /* as before EGL 1.5 */
}
