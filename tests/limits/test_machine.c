// The default memory limit, on imitations of /proc and /sys; and limits on a host's threads.
#include "include/gram.h"
#include "lib/base/memory.h"
#include "lib/base/memory_limit.h"
#include "tests/unit/files.h"

#include <pthread.h>

enum { MEGABYTE = 1 << 20 };

static void put_deep(const char *path, const char *text) {
    char folder[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    put(path, text);
}

static size_t physical_memory(void) {
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static void version_2_takes_the_least_on_the_way_up(void **state) {
    (void)state;
    assert_int_equal(machine_memory("."), physical_memory());
    put_deep("proc/self/cgroup", "0::/jobs/one/step\n");
    put_deep("sys/fs/cgroup/jobs/one/step/memory.max", "max\n");
    assert_int_equal(machine_memory("."), physical_memory());
    put_deep("sys/fs/cgroup/jobs/one/memory.max", "300000000\n");
    put_deep("sys/fs/cgroup/jobs/memory.max", "200000000\n");
    put_deep("sys/fs/cgroup/jobs/two/memory.max", "100000000\n");
    assert_int_equal(machine_memory("."), 200000000);
}

static void version_1_finds_a_container_at_the_top(void **state) {
    (void)state;
    put_deep("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n0::/\n");
    put_deep("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put_deep("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
    assert_int_equal(machine_memory("."), physical_memory());
    put_deep("sys/fs/cgroup/memory/memory.limit_in_bytes", "200000000\n");
    assert_int_equal(machine_memory("."), 200000000);
    put_deep("sys/fs/cgroup/memory/docker/1f/memory.limit_in_bytes", "100000000\n");
    assert_int_equal(machine_memory("."), 100000000);
}

static void *swap_blocks(void *block) {
    memory_free(block);
    return memory_allocate(500, 1);
}

static void threads_that_end_leave_nothing_counted(void **state) {
    (void)state;
    memory_set_limit(4 * (size_t)MEGABYTE);
    void *block = NULL;
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, swap_blocks, block), 0);
        pthread_join(thread, &block);
    }
    block = memory_resize(block, 3, MEGABYTE);
    assert_non_null(block);
    assert_null(buffer_allocate(1, MEGABYTE));
    assert_null(memory_resize(block, SIZE_MAX, 2));
    memory_free(block);
}

static void *recurse(void *gram) {
    bool holds = gram_eval(gram, "shallow", "x = f(30)", NULL) &&
                 !gram_eval(gram, "deep", "x = f(1e9)", NULL) &&
                 strstr(gram_error(gram), "recursion is too deep");
    return holds ? gram : NULL;
}

static void recursion_follows_the_stack_of_each_thread(void **state) {
    (void)state;
    Gram *gram = gram_new(&(GramOptions){.device = GRAM_DEVICE_CPU});
    assert_true(gram_eval(gram, "definition",
                          "f = function(int n) return (int d) { d = 0; if (n > 0) d = f(n - 1) }",
                          NULL));
    assert_non_null(recurse(gram));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MEGABYTE / 4);
    pthread_t thread;
    void *outcome = NULL;
    assert_int_equal(pthread_create(&thread, &small, recurse, gram), 0);
    pthread_join(thread, &outcome);
    assert_non_null(outcome);
    gram_free(gram);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(version_2_takes_the_least_on_the_way_up, enter_folder,
                                        leave_folder),
        cmocka_unit_test_setup_teardown(version_1_finds_a_container_at_the_top, enter_folder,
                                        leave_folder),
        cmocka_unit_test(recursion_follows_the_stack_of_each_thread),
        cmocka_unit_test(threads_that_end_leave_nothing_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
