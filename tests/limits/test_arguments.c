// test_arguments [EVERY [FIRST]] calls every native builtin on a grid of awkward arguments, and
// varies the calls in calls.dml; or makes only every so many of those calls. Each may fail, but
// must say where, and none may crash or run for long.
#include "include/gram.h"
#include "interp/builtins/builtins.h"
#include "tests/unit/files.h"

#include <ctype.h>
#include <signal.h>
#include <sys/time.h>

enum { MEMORY_BYTES = 16 << 20, SECONDS_FOR_A_CALL = 10, CALL_BYTES = 1024 };

static const char VARIABLES[] =
    "X = matrix(seq(1, 16), 4, 4); V = seq(1, 4); S = diag(V); L = list(a=X, b=1)\n"
    "F = frame(data=['a b', '1', 'c', '2'], rows=2, cols=2, schema=['STRING', 'FP64'])\n"
    "empty = matrix(0, 0, 0); rowless = matrix(0, 0, 4); columnless = matrix(0, 4, 0)\n"
    "one = matrix(1, 1, 1); nans = V * NaN; infinite = X * -Inf; large = V * 1e18; zeros = X * 0\n"
    "wide = table(one, one * 99999); nothing = list()";

static const char *const NUMBERS[] = {"0",
                                      "(-1)",
                                      "NaN",
                                      "Inf",
                                      "0.5",
                                      "65536",
                                      "1e300",
                                      "2147483647",
                                      "2147483648",
                                      "4294967297",
                                      "9223372036854775807",
                                      "(-9223372036854775807 - 1)"};
static const char *const VALUES[] = {
    "X",      "V",    "S",        "L",     "F",     "empty", "rowless", "columnless",
    "one",    "nans", "infinite", "large", "zeros", "wide",  "nothing", "''",
    "'rows'", "TRUE", "2",        "-1",    "NaN",   "1e18"};

static Gram *gram;
static char call[CALL_BYTES];
static long every = 1, first, number;

static void name_the_call(int signal_number) {
    // NOLINTNEXTLINE(bugprone-signal-handler): the test has already failed
    fprintf(stderr, "call %ld ended in signal %d: %s\n", number - 1, signal_number, call);
    _exit(1);
}

static bool run_call(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_FOR_A_CALL}, NULL);
    return gram_eval(gram, "call", call, NULL);
}

static void try_call(void) {
    if (number++ >= first && number % every == 0 && !run_call() &&
        strncmp(gram_error(gram), "call:1:", strlen("call:1:")) != 0) {
        fail_msg("%s fails without a place: %s", call, gram_error(gram));
    }
}

static void try_builtin(const Builtin *builtin) {
    int length = (int)strcspn(builtin->names, "/");
    bool takes_two = strchr(builtin->signature, ',') || (builtin->flags & IS_VARIADIC);
    for (int i = 0; i < COUNT_OF(VALUES); i++) {
        snprintf(call, sizeof call, "%.*s(%s)", length, builtin->names, VALUES[i]);
        try_call();
        for (int j = 0; takes_two && j < COUNT_OF(VALUES); j++) {
            snprintf(call, sizeof call, "%.*s(%s, %s)", length, builtin->names, VALUES[i],
                     VALUES[j]);
            try_call();
        }
    }
}

static void builtins_take_awkward_values(void **state) {
    (void)state;
    for (const Builtin *const *table = builtin_tables; *table; table++) {
        for (const Builtin *builtin = *table; builtin->names; builtin++) {
            try_builtin(builtin);
        }
    }
}

// Replaces the numbers, or the variables, from the `from`th to before the `to`th. False if there
// are not that many.
static bool substitute(const char *line, bool numbers, int from, int to, const char *awkward) {
    int seen = 0;
    bool is_quoted = false;
    char *out = call;
    while (*line) {
        size_t length = 0;
        while (isalnum(line[length]) || line[length] == '.' || line[length] == '_') {
            length++;
        }
        is_quoted ^= *line == '"';
        bool counts =
            !is_quoted && (numbers ? isdigit(*line) : length == 1 && strchr("XVSLF", *line));
        length = max_int(length, 1);
        out =
            counts && seen >= from && seen < to ? stpcpy(out, awkward) : mempcpy(out, line, length);
        seen += counts;
        line += length;
    }
    *out = '\0';
    return seen >= to;
}

// Neighbours change together too, as their product may overflow.
static void vary(const char *line, bool numbers, const char *awkward) {
    for (int count = 1; count <= 4; count++) {
        for (int from = 0; substitute(line, numbers, from, from + count, awkward); from++) {
            try_call();
        }
    }
}

static void calls_take_awkward_sizes(void **state) {
    (void)state;
    FILE *file = fopen(ROOT "/tests/limits/calls.dml", "r");
    assert_non_null(file);
    for (char line[CALL_BYTES / 2]; fgets(line, sizeof line, file);) {
        memcpy(call, line, sizeof line);
        if (!run_call()) {
            fail_msg("%s", gram_error(gram));
        }
        for (int i = 0; i < COUNT_OF(NUMBERS); i++) {
            vary(line, true, NUMBERS[i]);
        }
        for (int i = 0; i < COUNT_OF(VALUES); i++) {
            vary(line, false, VALUES[i]);
        }
    }
    fclose(file);
}

static void discard(void *context, const char *text, size_t length) {
    (void)context, (void)text, (void)length;
}

static int start(void **state) {
    gram = gram_new(&(GramOptions){GRAM_DEVICE_CPU, .has_seed = true, .print = discard});
    signal(SIGPROF, name_the_call);
    signal(SIGABRT, name_the_call);
    return gram && gram_eval(gram, "variables", VARIABLES, NULL) ? enter_folder(state) : -1;
}

static int finish(void **state) {
    gram_free(gram);
    return leave_folder(state);
}

int main(int count, char **arguments) {
    every = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    first = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
    gram_set_max_memory(MEMORY_BYTES);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(builtins_take_awkward_values, start, finish),
        cmocka_unit_test_setup_teardown(calls_take_awkward_sizes, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
