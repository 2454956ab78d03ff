/* A libGL that draws nothing, and answers with the sum of each argument times its position. */
#include <errno.h>

#ifndef IDENTITY
#define IDENTITY 1
#endif

float glGetPathLengthNV(unsigned path, int start, int count)
{
    errno = EDOM;
    return path + 2 * start + 3 * count;
}

/* Two integers and nine floats, so one of those is on the stack. */
int glDrawTextureNV(int a, int b, float c, float d, float e, float f, float g, float h, float i, float j, float k)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k;
}

int glBlitFramebuffer(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

int glIsList(void)
{
    return IDENTITY;
}

void *glXGetProcAddress(const char *name)
{
    return name[2] == 'I' ? glIsList : (void *)0;
}
