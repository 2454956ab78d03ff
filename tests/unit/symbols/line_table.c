#include "unit.h"

#include "base/buffer.h"
#include "symbols/line_table.h"

#include <dwarf.h>

struct field {
    uint8_t form;
    uint8_t size;
    uint8_t bytes[16];
};

/* Version 5, with one directory and one file, whose name follows a vendor's field. */
static void put_table(byte_buffer *out, const struct field *field)
{
    const uint8_t start[] = {1, 1, 1, 0, 1, 1, 1, DW_LNCT_path, DW_FORM_string, 1, '/', 'd', 0};
    const uint8_t files[] = {2, 0x80, 0x42, field->form, DW_LNCT_path, DW_FORM_string, 1};
    uint32_t header_size = sizeof start + sizeof files + field->size + sizeof "a.c";
    buffer_put_u32(out, 8 + header_size);
    buffer_put(out, (uint8_t[]){5, 0, 8, 0}, 4);
    buffer_put_u32(out, header_size);
    buffer_put(out, start, sizeof start);
    buffer_put(out, files, sizeof files);
    buffer_put(out, field->bytes, field->size);
    buffer_put(out, "a.c", sizeof "a.c");
}

TEST(a_vendors_field_may_have_any_allowed_form)
{
    static const struct field fields[] = {
        {DW_FORM_block, 2, {1}},      {DW_FORM_block1, 2, {1}},    {DW_FORM_block2, 3, {1}},
        {DW_FORM_block4, 5, {1}},     {DW_FORM_data1, 1, {0}},     {DW_FORM_data2, 2, {0}},
        {DW_FORM_data4, 4, {0}},      {DW_FORM_data8, 8, {0}},     {DW_FORM_data16, 16, {0}},
        {DW_FORM_flag, 1, {0}},       {DW_FORM_line_strp, 4, {0}}, {DW_FORM_sdata, 2, {0x80}},
        {DW_FORM_sec_offset, 4, {0}}, {DW_FORM_string, 2, "x"},    {DW_FORM_strp, 4, {0}},
        {DW_FORM_strp_sup, 4, {0}},   {DW_FORM_strx, 2, {0x80}},   {DW_FORM_strx1, 1, {0}},
        {DW_FORM_strx2, 2, {0}},      {DW_FORM_strx3, 3, {0}},     {DW_FORM_strx4, 4, {0}},
        {DW_FORM_udata, 2, {0x80}},
    };
    g_autoptr(GStringChunk) strings = g_string_chunk_new(64);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        byte_buffer bytes = {0};
        put_table(&bytes, &fields[i]);
        struct line_sections sections = {.line = cursor_over(bytes.items, bytes.count)};
        struct line_table *table = line_table_load(&sections, 0, NULL, strings);
        assert_non_null(line_table_file(table, 0));
        assert_string_equal(line_table_file(table, 0), "/d/a.c");
        line_table_free(table);
        vec_clear(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_vendors_field_may_have_any_allowed_form)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
