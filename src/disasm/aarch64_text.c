/* AArch64 text, from LLVM's C API. The library takes longer to load than a report takes, so only text loads it. */
#include "disasm/decoders.h"

#include <dlfcn.h>
#include <inttypes.h>

enum {
    NEWEST_VERSION = 30,
    OLDEST_VERSION = 14,
    FIRST_WITH_ALL_FEATURES = 15,
};

#define OLD_FEATURES                                                                                           \
    "+v8.8a,+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+sme,+sme-f64,+sme-i64,+fp16fml,+f32mm,+f64mm," \
    "+aes,+sha3,+sm4,+mte,+rand,+spe,+ls64,+tme"

struct llvm {
    void *context;
    size_t (*disassemble)(void *context, const uint8_t *bytes, uint64_t size, uint64_t address, char *text,
                          size_t text_size);
};

static void *open_library(int *version)
{
    /* Debian's name up to 17, upstream's since, and Fedora's. */
    for (*version = NEWEST_VERSION; *version >= OLDEST_VERSION; --*version) {
        char names[3][32];
        g_snprintf(names[0], sizeof *names, "libLLVM-%d.so.1", *version);
        g_snprintf(names[1], sizeof *names, "libLLVM.so.%d.1", *version);
        g_snprintf(names[2], sizeof *names, "libLLVM-%d.so", *version);
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            void *library = dlopen(names[i], RTLD_LAZY);
            if (library)
                return library;
        }
    }
    return NULL;
}

static void *load(G_GNUC_UNUSED void *unused)
{
    static const char *const initialisers[] = {"LLVMInitializeAArch64TargetInfo", "LLVMInitializeAArch64TargetMC",
                                               "LLVMInitializeAArch64Disassembler"};
    static struct llvm llvm;
    int version;
    void *library = open_library(&version);
    for (size_t i = 0; i < G_N_ELEMENTS(initialisers); i++) {
        void (*initialise)(void) = library ? dlsym(library, initialisers[i]) : NULL;
        if (!initialise)
            return NULL;
        initialise();
    }
    void *(*create)(const char *triple, const char *cpu, const char *features, void *information, int tag_type,
                    void *get_operand, void *look_up_symbol) = dlsym(library, "LLVMCreateDisasmCPUFeatures");
    llvm.disassemble = dlsym(library, "LLVMDisasmInstruction");
    llvm.context = create("aarch64-linux-gnu", "", version >= FIRST_WITH_ALL_FEATURES ? "+all" : OLD_FEATURES, NULL, 0,
                          NULL, NULL);
    return llvm.context ? &llvm : NULL;
}

static const struct llvm *loaded(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load, NULL);
}

bool aarch64_has_text(void)
{
    return loaded() != NULL;
}

bool aarch64_append_text(GString *out, const uint8_t *bytes, const struct machine_instruction *instruction)
{
    const struct llvm *llvm = loaded();
    char text[256];
    if (!llvm || !llvm->disassemble(llvm->context, bytes, instruction->size, instruction->address, text, sizeof text))
        return false;
    /* It ends with the distance to a target, where readers want the address. */
    char *distance = instruction->traits & (HAS_TARGET | HAS_OPERAND) ? strrchr(text, '#') : NULL;
    if (distance)
        g_snprintf(distance, sizeof text - (size_t)(distance - text), "0x%" PRIx64, instruction->target);
    g_string_append(out, g_strstrip(g_strdelimit(text, "\t", ' ')));
    return true;
}
