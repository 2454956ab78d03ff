/* Built twice, with -DNAME, into libraries of one size. It is only ever in the middle of a stack. */
#ifndef NAME
#define NAME first
#endif

void NAME(void (*work)(long), long length);

void NAME(void (*work)(long), long length)
{
    work(length);
    __asm__ volatile(""); /* no tail call */
}
