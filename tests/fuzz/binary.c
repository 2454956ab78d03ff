#include "targets.h"

#include "symbols/demangle.h"
#include "symbols/variables.h"
#include "unwind/table.h"

void print_answer(const struct symbol_answer *answer, FILE *out)
{
    for (const struct source_frame *frame = answer->frames; frame < answer->frames + answer->frame_count; frame++) {
        g_autofree char *readable = frame->function ? demangle_briefly(frame->function) : NULL;
        print(readable, out);
        print(frame->function_file, out);
        print(frame->file, out);
    }
}

/* Symbols, the PLT, DWARF's units and lines, .eh_frame, Go's tables, and the analysis of code without any of them. */
static void look_up_places(struct elf_image *image, FILE *out)
{
    struct symbol_search search = {0};
    struct debug_search debug_search = {0};
    struct symbolizer *symbolizer = symbolizer_for_elf(image, NULL, &search, DETAIL_SOURCE, false);
    struct unwind_table *table = unwind_table_new(image);
    struct variables *variables = variables_new(image, &debug_search);
    struct variable extent = variables_extent(variables);
    static const char *const sections[] = {".text", ".plt", ".data"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        GElf_Shdr section;
        for (size_t place = 0; place < PLACES && elf_image_section(image, sections[i], &section); place++) {
            uint64_t distance = section.sh_size * place / PLACES;
            uint64_t address = section.sh_addr + distance;
            struct symbol_answer answer;
            if (symbolizer_lookup(symbolizer, section.sh_offset + distance, &answer))
                print_answer(&answer, out);
            print(symbolizer_slot_name(symbolizer, address), out);
            if (address >= extent.start && address < extent.end)
                print(variables_find(variables, address).name, out);
            if (table->architecture)
                unwind_table_rule(table, section.sh_offset + distance, place % 4);
            unwind_table_distance_into_function(table, address);
        }
    }
    variables_free(variables);
    unwind_table_free(table);
    symbolizer_free(symbolizer);
}

void fuzz_binary(GBytes *bytes, FILE *out)
{
    g_autoptr(elf_image) image = elf_image_from_bytes(bytes, "input", NULL);
    if (image)
        look_up_places(image, out);
}

/* The programs whose halves are in the seeds are in the current folder. */
void fuzz_package(GBytes *bytes, FILE *out)
{
    for (int version = 4; version <= 5; version++) {
        g_autofree char *program = g_strdup_printf("split%d.so", version);
        g_autofree char *package = g_strconcat(program, ".dwp", NULL);
        save(package, bytes);
        g_autoptr(elf_image) image = elf_image_open(program, NULL);
        if (!image)
            g_error("cannot open %s", program);
        look_up_places(image, out);
    }
}
