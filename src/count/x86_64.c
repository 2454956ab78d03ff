#include "count/engine.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>
#include <link.h>
#include <string.h>

__asm__(".section .rodata\n"
        "runtime_begin: .incbin \"" RUNTIME_IMAGE "\"\n"
        "runtime_end:\n"
        ".previous");
extern const uint8_t runtime_begin[] __attribute__((visibility("hidden")));
extern const uint8_t runtime_end[] __attribute__((visibility("hidden")));

/* One built against Spectre calls and returns, with `pause; lfence` in between. */
static bool is_plain_plt(const uint8_t *code, size_t size)
{
    return !memmem(code, size, "\xf3\x90\x0f\xae\xe8", 5);
}

static int find_decoder(struct dl_phdr_info *library, size_t size, void *path)
{
    (void)size;
    *(const char **)path = library->dlpi_name;
    return strstr(library->dlpi_name, "/libZydis.so") != NULL;
}

bool engine_for_host(struct engine *engine)
{
    *engine = (struct engine){runtime_begin, (uintptr_t)runtime_end - (uintptr_t)runtime_begin, NULL, is_plain_plt};
    /* The runtime was compiled against the headers of the very library that hotlens is linked with. */
    return ZydisGetVersion() && dl_iterate_phdr(find_decoder, &engine->decoder_path);
}

#else

bool engine_for_host(struct engine *engine)
{
    *engine = (struct engine){0};
    return false;
}

#endif
