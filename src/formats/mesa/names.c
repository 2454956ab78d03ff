#include "formats/mesa/names.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text_lines.h"

static GHashTable *new_names(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

GHashTable *mark_names_read(const char *path, GError **error)
{
    AUTO_FD int fd = file_open_regular(path, error);
    g_autoptr(GBytes) bytes = fd >= 0 ? file_map_read_only(fd, error) : NULL;
    if (!bytes)
        return NULL;
    g_autoptr(GRegex) define = g_regex_new("^[\\s\"]*#\\s*define[\\s,;\"]+(\\w+?)(?:_BEGIN|_END)?[\\s,;\"(]+(0x[0-9a-f]"
                                           "+|[0-9]+)[ul]*\\b(?![.\\s]*[-+*<|.0-9])",
                                           G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) names = new_names();
    g_auto(text_lines) lines;
    for (text_lines_open(&lines, bytes, SIZE_MAX); text_lines_next(&lines);) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(define, lines.text, 0, &match))
            continue;
        g_autofree char *number = g_match_info_fetch(match, 2);
        g_hash_table_insert(names, GUINT_TO_POINTER(g_ascii_strtoull(number, NULL, 0)), g_match_info_fetch(match, 1));
    }
    if (!g_hash_table_size(names))
        fail(error, "%s has no lines such as #define DRAW_BEGIN 2", path);
    return g_hash_table_size(names) ? g_steal_pointer(&names) : NULL;
}

GHashTable *mark_names_of_mesa_tracer(void)
{
    /* Those of ids 2, 4, 6 and so on, as of goMesaTracer 372142f. */
    static const char spans[] =
        "GLM2_DRAW GLM2_STEP GLM2_UPDATE ZINK_DRAW MESA_SET_DRAW_VAO FLUSH_FOR_DRAW MESA_DRAW_ARRAYS ST_DRAW_VBO "
        "ST_PREPARE_DRAW CSO_DRAW_VBO GLM2_BUILD_RENDER_VBO GLM2_BUILD_RENDER_ARRAY GLM2_BUILD_LOAD_PROJECTION "
        "GLM2_BUILD_LOAD_NORMAL GLX_SWAP_BUFFERS GLX_DRI3_FLUSH_DRIAWABLE ST_FLUSH GAL_TC_FLUSH GAL_DRI_FLUSH "
        "GAL_DRI_THRO_PRE MESA_CLEAR MESA_CREATE_VAO MESA_GEN_VAO MESA_BIND_VAO MESA_GEN_VBO MESA_CREATE_VBO "
        "MESA_BIND_VBO MESA_VBO_DATA MESA_VERTEX_ATTRIB_POINTER GLM2_GLX_SWAP GLM2_CANVAS_UPDATE ZINK_FENCE_FINISH "
        "VK_WAIT_FENCES ZINK_START_BATCH ZINK_END_BATCH VK_QUEUE_SUBMIT VK_END_COMMAND_BUFFER VK_BEGIN_COMMAND_BUFFER "
        "ZINK_CREATE_FRAMEBUF ZINK_SHADER_COMPILE TEXIMAGE VK_MAPMEMORY RADV_COPYIMGTOBUF MESA_GETTEXIMG "
        "VK_COPYBUFTOIMG VK_COPYIMGTOBUF ZINK_COPYIMGBUF MESA_MAPBUF_RANGE RESOURCE_OBJECT_CREATE "
        "MESA_MARSHAL_GETTEXTURESUBIMAGE MESA_TEXTURESUBIMAGE2D";
    static const char *const values[] = {"MESA_BUFFER_DATA", "MESA_TEXIMAGE", "ZINK_MAP_RESOURCE"};
    GHashTable *names = new_names();
    g_autofree char **words = g_strsplit(spans, " ", -1);
    for (unsigned i = 0; words[i]; i++)
        g_hash_table_insert(names, GUINT_TO_POINTER(2 + 2 * i), words[i]);
    for (unsigned i = 0; i < G_N_ELEMENTS(values); i++)
        g_hash_table_insert(names, GUINT_TO_POINTER(FIRST_VALUE_MARK + i), g_strdup(values[i]));
    return names;
}
