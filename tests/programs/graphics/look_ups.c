/* Linked with fake_gl.c, and given the path of a second one. Every check holds with and without tracing. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

typedef int function(void);

float glGetPathLengthNV(unsigned, int, int);
int glDrawTextureNV(int, int, float, float, float, float, float, float, float, float, float);
int glBlitFramebuffer(int, int, int, int, int, int, int, int, int, int);
function *glXGetProcAddress(const char *);
function glIsList, glFlush __attribute__((weak));

static function *volatile stored = glIsList;

int main(int argc, char **argv)
{
    float length = glGetPathLengthNV(1, 2, 3);
    assert(argc == 2 && length == 14 && errno == EDOM);
    assert(glDrawTextureNV(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) == 506);
    assert(glBlitFramebuffer(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) == 385);

    assert(!glFlush && !glXGetProcAddress("glFlush"));
    assert(!dlsym(RTLD_DEFAULT, "glFlush") && dlerror() && !dlerror());
    assert(!dlsym(RTLD_NEXT, "main") && dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym") && !dlerror());
    assert(glIsList() + stored() + glXGetProcAddress("glIsList")() + ((function *)dlsym(RTLD_NEXT, "glIsList"))() == 4);

    for (int i = 0; i < 20; i++) {
        void *other = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        assert(other && ((function *)dlsym(other, "glIsList"))() == 2 && stored() == 1);
        dlclose(other);
    }
}
