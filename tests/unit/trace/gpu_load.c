/* The poller, on trees laid out as the kernel's are. */
#include "trace/gpu_load.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#define AMD "pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t"
#define DEVICE "sys/bus/pci/drivers/amdgpu/0000:03:00.0/"

static char *root;
static struct gpu_load *load;

static char *place(const char *relative)
{
    char *path = g_build_filename(root, relative, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    return path;
}

static void put(const char *relative, const char *text)
{
    g_autofree char *path = place(relative);
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void put_client(int pid, int fd, const char *text)
{
    g_autofree char *info = g_strdup_printf("proc/%d/fdinfo/%d", pid, fd);
    g_autofree char *relative = g_strdup_printf("proc/%d/fd/%d", pid, fd);
    g_autofree char *link = place(relative);
    unlink(link);
    assert_int_equal(symlink("/dev/dri/renderD128", link), 0);
    put(info, text);
}

static void append(void *text, const char *name, double value)
{
    g_string_append_printf(text, "%s=%g;", strchr(name + strlen("GPU "), ' ') + 1, value);
}

static void expect_at(int second, const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    gpu_load_poll(load, 10, second * 1000000000ULL, append, text);
    assert_string_equal(text->str, expected);
}

static void clients_of_a_family_add_up_once_each(void **state)
{
    (void)state;
    put("proc/10/task/11/children", "20 30 ");
    put_client(99, 3, AMD "9\ndrm-memory-vram:\t4096 KiB\n");
    put_client(10, 3, AMD "1\ndrm-engine-gfx:\t5000000000 ns\ndrm-memory-vram:\t1024 KiB\n");
    put_client(20, 4, AMD "2\ndrm-memory-vram: \t2 MiB\ndrm-resident-vram:\t2 MiB\ndrm-total-vram:\t8 MiB\n");
    expect_at(1, "vram MiB=3;");
    put_client(10, 3, AMD "1\ndrm-engine-gfx:\t5500000000 ns\n");
    put_client(20, 3, AMD "1\ndrm-engine-gfx:\t5500000000 ns\n");
    put_client(20, 4, AMD "2\ndrm-engine-gfx:\t200000000 ns\n");
    expect_at(3, "gfx %=35;vram MiB=0;");
    put("proc/10/task/11/children", "");
    put_client(10, 3, AMD "1\ndrm-engine-gfx:\t5400000000 ns\n");
    expect_at(4, "gfx %=0;vram MiB=0;");
    put_client(10, 3, AMD "1\ndrm-engine-gfx:\t5600000000 ns\n");
    expect_at(5, "gfx %=10;vram MiB=0;");
}

static void capacity_cycles_and_frequency(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        g_autofree char *i915 = g_strdup_printf(
            "drm-driver:\ti915\ndrm-engine-video:\t%d ns\ndrm-engine-capacity-video:\t2\n", i * 600000000);
        g_autofree char *xe = g_strdup_printf("drm-driver:\txe\ndrm-cycles-rcs:\t%d\ndrm-total-cycles-rcs:\t%d\n",
                                              7 + i * 100, 9000 + i * 400);
        g_autofree char *msm =
            g_strdup_printf("drm-driver:\ta\ndrm-cycles-gpu:\t%d\ndrm-maxfreq-gpu:\t500 MHz\n", i * 200000000);
        put_client(10, 3, i915);
        put_client(10, 4, xe);
        put_client(10, 5, msm);
        expect_at(i + 1, i ? "gpu %=40;video %=30;rcs %=25;" : "");
    }
}

static void a_sleeping_device_is_left_asleep(void **state)
{
    (void)state;
    put(DEVICE "gpu_busy_percent", "77\n");
    put(DEVICE "mem_busy_percent", "");
    expect_at(1, "device busy %=77;");
    put(DEVICE "power/runtime_status", "suspended\n");
    expect_at(2, "device busy %=0;");
}

static int set_up(void **state)
{
    (void)state;
    root = g_dir_make_tmp(NULL, NULL);
    load = gpu_load_new(root);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    int result = nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    gpu_load_free(load);
    g_free(root);
    return result;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(clients_of_a_family_add_up_once_each, set_up, tear_down),
        cmocka_unit_test_setup_teardown(capacity_cycles_and_frequency, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_sleeping_device_is_left_asleep, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
