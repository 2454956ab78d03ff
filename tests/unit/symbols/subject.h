/* An ELF file with its symbolizer, asked by ELF address as nm and addr2line are. */
#pragma once

#include "workshop.h"

#include "symbols/symbolizer_kind.h"

struct subject {
    struct elf_image *image;
    struct symbolizer *symbolizer;
};

static inline struct subject open_subject(const char *path, const char *symfs)
{
    struct elf_image *image = elf_image_open(path, NULL);
    assert_non_null(image);
    return (struct subject){image,
                            symbolizer_for_elf_vaddrs(image, &(struct symbol_search){.symfs = symfs}, DETAIL_SOURCE)};
}

static inline void close_subject(struct subject *subject)
{
    symbolizer_free(subject->symbolizer);
    elf_image_free(subject->image);
}

#define AUTO_SUBJECT __attribute__((cleanup(close_subject))) struct subject

static inline struct symbol_answer ask(const struct subject *subject, uint64_t elf_vaddr)
{
    struct symbol_answer answer;
    assert_true(symbolizer_lookup(subject->symbolizer, elf_vaddr, &answer));
    return answer;
}

static inline struct source_frame holder_at(const struct subject *subject, uint64_t elf_vaddr)
{
    struct symbol_answer answer = ask(subject, elf_vaddr);
    return answer.frames[answer.frame_count - 1];
}

static inline GElf_Shdr text_of(const struct subject *subject)
{
    GElf_Shdr text;
    assert_non_null(elf_image_section(subject->image, ".text", &text));
    return text;
}
