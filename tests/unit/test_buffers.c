// The pool of buffers, when it is too full to keep a block of every size.
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/base/memory_limit.h"
#include "tests/unit/support.h"

#include <string.h>

enum { MEGABYTE = 1 << 20, WHOLE = 8 * MEGABYTE };

static void a_full_pool_lends_parts_of_a_block(void **state) {
    (void)state;
    memory_set_limit(WHOLE + MEGABYTE);
    char *whole = buffer_allocate(WHOLE, 1);
    memset(whole, 7, WHOLE);
    buffer_free(whole);

    char *parts[3];
    for (int i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = buffer_allocate_zeroed(2, MEGABYTE);
        assert_true(parts[i] >= (i ? parts[i - 1] + 2 * MEGABYTE : whole));
        assert_true(parts[i] < whole + WHOLE);
        assert_int_equal(parts[i][2 * MEGABYTE - 1], 0);
    }
    buffer_free(parts[0]);
    buffer_free(parts[2]);
    buffer_free(parts[1]);

    char *again = buffer_allocate(WHOLE, 1);
    assert_ptr_equal(again, whole);
    assert_int_equal(again[WHOLE - 1], 7); // the same pages, not fresh ones at the same address
    buffer_free(again);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_full_pool_lends_parts_of_a_block)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
