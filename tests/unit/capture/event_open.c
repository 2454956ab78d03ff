#include "unit.h"

#include "capture/event_open.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

static unsigned kernel_version; /* 512 is Linux 5.12 */

/* Stands in for a kernel of that version, on a CPU that is precise up to level 2. */
long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    va_list arguments;
    va_start(arguments, number);
    const struct perf_event_attr *attr = va_arg(arguments, const struct perf_event_attr *);
    va_end(arguments);
    bool is_unknown = (attr->read_format & PERF_FORMAT_LOST && kernel_version < 600) ||
                      ((attr->build_id || attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) && kernel_version < 512);
    errno = is_unknown ? EINVAL : attr->precise_ip > 2 ? EOPNOTSUPP : attr->exclude_guest ? EINVAL : 0;
    return errno ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static struct perf_event_attr granted(unsigned version, struct perf_event_attr attr)
{
    kernel_version = version;
    attr.read_format = PERF_FORMAT_LOST;
    attr.build_id = 1;
    int fd;
    while ((fd = perf_event_open(&attr, 0, -1)) < 0)
        assert_true(event_ask_for_less(&attr, errno));
    close(fd);
    return attr;
}

TEST(an_old_kernel_costs_no_precision)
{
    static const unsigned versions[] = {418, 512, 515, 600};
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        struct perf_event_attr attr = granted(versions[i], (struct perf_event_attr){.precise_ip = 3});
        assert_int_equal(attr.precise_ip, 2);
        assert_int_equal(attr.build_id, versions[i] >= 512);
        assert_int_equal(attr.read_format, versions[i] >= 600 ? PERF_FORMAT_LOST : 0);
    }
}

TEST(a_refusal_by_the_pmu_costs_no_feature_of_the_kernel)
{
    struct perf_event_attr attr = granted(600, (struct perf_event_attr){.exclude_guest = 1});
    assert_true(attr.build_id && attr.read_format == PERF_FORMAT_LOST && !attr.exclude_guest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_old_kernel_costs_no_precision),
                                       cmocka_unit_test(a_refusal_by_the_pmu_costs_no_feature_of_the_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
