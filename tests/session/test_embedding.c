// libgram through its public header alone.
#include "include/gram.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

typedef struct Host {
    Gram *gram;
    char printed[1024];
    sem_t has_printed;
    double seen_at_breakpoint;
} Host;

static void on_print(void *context, const char *text, size_t length) {
    Host *host = context;
    strncat(host->printed, text, length);
    sem_post(&host->has_printed);
}

static double number_of(Gram *gram, const char *expression) {
    GramValue *value = NULL;
    if (!gram_eval(gram, "test", expression, &value)) {
        fail_msg("%s", gram_error(gram));
    }
    assert_non_null(value);
    double number = gram_as_double(value);
    gram_value_free(value);
    return number;
}

static bool on_breakpoint(void *context, Gram *gram, const char *place) {
    assert_non_null(strstr(place, "breakpoint"));
    assert_null(gram_get(gram, "outer"));
    ((Host *)context)->seen_at_breakpoint = number_of(gram, "twice(inner)");
    return number_of(gram, "inner") > 0;
}

static int open_host(void **state) {
    static const char *const folders[] = {STDLIB, NULL};
    Host *host = *state = test_calloc(1, sizeof(Host));
    sem_init(&host->has_printed, 0, 0);
    host->gram = gram_new(&(GramOptions){.device = GRAM_DEVICE_CPU,
                                         .library_folders = folders,
                                         .context = host,
                                         .print = on_print,
                                         .breakpoint = on_breakpoint});
    return !host->gram;
}

static int close_host(void **state) {
    gram_free(((Host *)*state)->gram);
    test_free(*state);
    return 0;
}

static Gram *gram_of(void **state) {
    return ((Host *)*state)->gram;
}

static void run(Gram *gram, const char *text) {
    if (!gram_eval(gram, "test", text, NULL)) {
        fail_msg("%s", gram_error(gram));
    }
}

static void assert_error_has(const Gram *gram, const char *words) {
    if (!strstr(gram_error(gram), words)) {
        fail_msg("no '%s' in '%s'", words, gram_error(gram));
    }
}

static void assert_fails(Gram *gram, const char *text, const char *words) {
    assert_false(gram_eval(gram, "test", text, NULL));
    assert_error_has(gram, words);
}

static void set(Gram *gram, const char *name, GramValue *value) {
    assert_non_null(value);
    assert_true(gram_set(gram, name, value));
    gram_value_free(value);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void keeps_variables_and_functions(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "x = 2; f = function(double a) return (double b) { b = a * 10 }");
    assert_true(number_of(gram, "f(x) + as.scalar(eval('f', 1))") == 30);
    assert_string_equal(gram_variable_name(gram, 0), "x");
    assert_null(gram_variable_name(gram, 1));
    assert_false(gram_run_text(gram, "alone", "print(x)"));
    assert_true(gram_run_text(gram, "alone", "x = 5"));
    assert_true(number_of(gram, "x + exists('x')") == 3);
    run(gram, "y = 1; none = function() return (int r) {}; y = none()");
    assert_fails(gram, "y", "undefined variable 'y'");
    gram_reset(gram);
    assert_fails(gram, "x", "undefined variable 'x'");
    assert_fails(gram, "f(1)", "unknown function 'f'");
}

static void prints_through_the_callback(void **state) {
    run(gram_of(state), "print('a'); 1 + 2\n'b'");
    assert_string_equal(((Host *)*state)->printed, "a\n3\nb\n");
}

static void passes_scalars_strings_and_lists(void **state) {
    Gram *gram = gram_of(state);
    GramValue *entries[] = {gram_int(INT64_MAX), gram_boolean(true), gram_string("a\"b!", 3)};
    set(gram, "l",
        gram_list(3, (const GramValue *const *)entries, (const char *[]){"n", NULL, "s"}));
    for (int i = 0; i < 3; i++) {
        gram_value_free(entries[i]);
    }
    run(gram, "m = list(k=as.scalar(l['n']) - 1, as.scalar(l['s']) + as.scalar(l[2]))");
    GramValue *list = gram_get(gram, "m");
    assert_int_equal(gram_type(list), GRAM_LIST);
    assert_int_equal(gram_list_count(list), 2);
    assert_string_equal(gram_list_name(list, 0), "k");
    assert_true(gram_as_int(gram_list_entry(list, 0)) == INT64_MAX - 1);
    assert_null(gram_list_name(list, 1));
    assert_string_equal(gram_as_string(gram_list_entry(list, 1), NULL), "a\"bTRUE");
    assert_null(gram_list_entry(list, 2));
    assert_false(gram_set(gram, "x; stop('no')", list));
    gram_value_free(list);
    assert_true(gram_set(gram, "m", NULL));
    assert_null(gram_get(gram, "m"));
}

// The arrays are const, so a write to them would crash.
static void borrows_dense_cells(void **state) {
    static const double cells[] = {1, 2, 3, 4, 5, 6};
    Gram *gram = gram_of(state);
    int released = 0;
    set(gram, "X",
        gram_matrix(gram, &(GramMatrix){2, 3, .values = cells}, count_release, &released));
    GramValue *same = gram_get(gram, "X");
    GramMatrix view;
    assert_true(gram_as_matrix(same, &view));
    assert_ptr_equal(view.values, cells);
    assert_false(view.is_writable);
    run(gram, "A = X; parfor (i in 1:2) { A[i, ] = X[i, ] * i }; B = X; B[1, ] = X[2, ]");
    assert_true(number_of(gram, "sum(A) + sum(B)") == 66);
    run(gram, "X[1, 1] = 10; X = X + 1");
    assert_true(number_of(gram, "sum(X)") == 36);
    assert_int_equal(released, 0);
    gram_value_free(same);
    assert_int_equal(released, 1);
}

static void borrows_and_checks_csr(void **state) {
    static const double values[] = {5, 7};
    static const int64_t starts[] = {0, 1, 1, 2};
    static const int32_t columns[] = {2, 0};
    Gram *gram = gram_of(state);
    int released = 0;
    GramMatrix csr = {3, 3, values, starts, .columns = columns};
    set(gram, "S", gram_matrix(gram, &csr, count_release, &released));
    run(gram, "S[2, 2] = 1; S[1, 3] = 4");
    assert_true(number_of(gram, "sum(S %*% seq(1, 3))") == 21);
    gram_reset(gram);
    assert_int_equal(released, 1);
    csr.cols = 2;
    assert_null(gram_matrix(gram, &csr, count_release, &released));
    assert_error_has(gram, "unlike those of row 1");
    assert_int_equal(released, 2);
}

static void converts_the_other_precision(void **state) {
    static const float cells[] = {0.5F, 1.5F};
    Gram *gram = gram_of(state);
    int released = 0;
    set(gram, "X",
        gram_matrix(gram, &(GramMatrix){1, 2, cells, .is_single = true}, count_release, &released));
    assert_int_equal(released, 1);
    assert_true(number_of(gram, "sum(X)") == 2);
}

static double call_scale(Gram *gram, int count, const char *const *names) {
    GramValue *arguments[] = {gram_int(3), gram_double(5)};
    GramValue *results =
        gram_call(gram, "scale", count, (const GramValue *const *)arguments, names);
    double number = results ? gram_as_double(gram_list_entry(results, 0)) : -1;
    gram_value_free(results);
    gram_value_free(arguments[0]);
    gram_value_free(arguments[1]);
    return number;
}

static void calls_by_position_and_name(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "scale = function(double x, double by = 2) return (double y) { y = x * by + x }");
    assert_true(call_scale(gram, 1, NULL) == 9);
    assert_true(call_scale(gram, 2, NULL) == 18);
    assert_true(call_scale(gram, 2, (const char *[]){"by", NULL}) == 20);
    assert_true(call_scale(gram, 2, (const char *[]){NULL, "bye"}) == -1);
    assert_string_equal(gram_error(gram),
                        "gram: error: scale has no parameter named 'bye'; did you mean 'by'?\n");
    assert_true(call_scale(gram, 0, NULL) == -1);
    assert_error_has(gram, "needs the argument 'x'");
    run(gram, "scale = function(double x) return (double y) { y = -7 }");
    assert_true(call_scale(gram, 1, NULL) == -7);
    run(gram, "scale = function(double x) return (double y) {}");
    assert_true(call_scale(gram, 1, NULL) == -1);
    assert_error_has(gram, "scale did not set its result 'y'");
    assert_null(gram_call(gram, "loop range", 0, NULL, NULL));
}

static void results_outlive_the_interpreter(void **state) {
    static const double cells[] = {-1, 2};
    Gram *gram = gram_of(state);
    run(gram, "source('nn/layers/relu.dml') as relu");
    GramValue *x = gram_matrix(gram, &(GramMatrix){1, 2, .values = cells}, NULL, NULL);
    GramValue *results = gram_call(gram, "relu::forward", 1, (const GramValue *[]){x}, NULL);
    GramValue *total = gram_call(gram, "sum", 1, (const GramValue *[]){x}, NULL);
    gram_free(gram);
    ((Host *)*state)->gram = NULL;
    GramMatrix out;
    assert_string_equal(gram_list_name(results, 0), "out");
    assert_true(gram_as_matrix(gram_list_entry(results, 0), &out));
    assert_true(out.is_writable);
    assert_true(((const double *)out.values)[1] == 2);
    assert_true(gram_as_double(gram_list_entry(total, 0)) == 1);
    gram_value_free(x);
    gram_value_free(results);
    gram_value_free(total);
}

static void a_variables_cells_are_not_writable(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "l = list(list(matrix(1, rows=2, cols=2)))");
    GramValue *list = gram_get(gram, "l");
    GramMatrix inner;
    assert_true(gram_as_matrix(gram_list_entry(gram_list_entry(list, 0), 0), &inner));
    assert_false(inner.is_writable);
    gram_value_free(list);
}

static void redefinition_reaches_callers(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "outer = function() return (double y) { y = inner() + abs(-1) }");
    assert_fails(gram, "outer()", "unknown function 'inner'");
    run(gram, "inner = function() return (double y) { y = 10 }");
    assert_true(number_of(gram, "as.scalar(eval('outer'))") == 11);
    run(gram, "inner = function() return (double y) { y = 20 }");
    run(gram, "abs = function(double x) return (double y) { y = 5 }");
    assert_true(number_of(gram, "as.scalar(eval('outer')) + outer()") == 50);
}

// The caller is compiled before the callee fails.
static void survives_a_callee_that_does_not_compile(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "a = function() { while (FALSE) {}; b() }; b = function() { while (nope) {} }");
    assert_fails(gram, "a()", "undefined variable 'nope'");
    assert_fails(gram, "a()", "undefined variable 'nope'");
}

// The matrix is large enough for its work to be put off.
static void only_a_loop_leaves_work_behind(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "X = matrix(1, rows=600, cols=300)");
    assert_fails(gram,
                 "n = 1; for (i in 1:5) { X[1, 1] = 7; X = X + 1; n = i; if (i == 3) stop('no') }",
                 "error: no");
    assert_false(gram_was_interrupted(gram));
    assert_fails(gram, "if (TRUE) { X = X + 1; n = 0; stop('no') }", "error: no");
    assert_true(number_of(gram, "sum(X) + n + i") == 4 * 179999 + 8 + 3 + 3);
}

static void *interrupt_after_print(void *context) {
    Host *host = context;
    sem_wait(&host->has_printed);
    gram_interrupt(host->gram);
    return NULL;
}

static void is_interrupted_from_another_thread(void **state) {
    static const char *const endless[] = {
        "while (TRUE) {}",
        "for (i in 1:1e15) { X[1, 1] = i }",
        "while (TRUE) { X = tanh(X %*% X) }",
        "while (TRUE) { X = solve(diag(seq(1, 400)), X) }",
        "print(branch(100))",
        "parfor (i in 1:4) { while (TRUE) {} }",
        "s = 0; for (i in 1:1e15) { s = s + sqrt(i) }",
    };
    Gram *gram = gram_of(state);
    run(gram, "X = matrix(1, rows=400, cols=400)\n"
              "branch = function(int n) return (int m) {"
              "  m = 0; if (n > 0) m = branch(n - 1) + branch(n - 1) }");
    for (size_t i = 0; i < sizeof endless / sizeof *endless; i++) {
        pthread_t thread;
        char text[256];
        snprintf(text, sizeof text, "print(''); %s", endless[i]);
        assert_int_equal(pthread_create(&thread, NULL, interrupt_after_print, *state), 0);
        assert_fails(gram, text, "interrupted");
        pthread_join(thread, NULL);
        assert_true(gram_was_interrupted(gram));
        assert_true(number_of(gram, "length(X) + sum(is.nan(X))") == 160000);
    }
}

static void pauses_at_a_breakpoint(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "twice = function(double x) return (double y) { y = 2 * x }; outer = 1\n"
              "f = function(double a) return (double b) { inner = a; breakpoint(); b = inner }");
    assert_true(number_of(gram, "f(4) + outer") == 5);
    assert_true(((Host *)*state)->seen_at_breakpoint == 8);
    assert_fails(gram, "f(-1)", "stopped at a breakpoint");
}

static void assert_completes(Gram *gram, const char *text, size_t start, const char *expected) {
    size_t found = 0;
    char joined[256] = "";
    for (const char *const *word = gram_complete(gram, text, strlen(text), &found); *word; word++) {
        snprintf(joined + strlen(joined), sizeof joined - strlen(joined), "%s ", *word);
    }
    assert_string_equal(joined, expected);
    assert_int_equal(found, start);
}

static void completes_and_helps(void **state) {
    Gram *gram = gram_of(state);
    run(gram, "source('nn/layers/relu.dml') as zrelu; zeta = 1\n"
              "# Does nothing.\nzap = function(int zone) {}");
    assert_completes(gram, "1 + ze", 4, "zeta ");
    assert_completes(gram, "za", 0, "zap( ");
    assert_completes(gram, "zr", 0, "zrelu:: ");
    assert_completes(gram, "x = zrelu::f", 4, "zrelu::forward( ");
    assert_completes(gram, "zap(z", 4, "zeta zone= ");
    assert_completes(gram, "rand(rows=f(')'), spa", 18, "sparsity= ");
    assert_completes(gram, "source('nn/lay", 8, "nn/layers/ ");
    assert_completes(gram, "# ze", 2, "");
    assert_non_null(strstr(gram_help(gram, "zap"), "zap(int zone)\n\nDoes nothing.\n"));
    assert_non_null(strstr(gram_help(gram, "rand"), "double sparsity = 1"));
    assert_non_null(strstr(gram_help(gram, "zrelu"), "zrelu::backward("));
    assert_null(gram_help(gram, "zetta"));
    assert_error_has(gram, "did you mean 'zeta'?");
    assert_non_null(strstr(gram_explain(gram, "zeta = zeta * 2"), "* zeta, 2"));
    assert_true(number_of(gram, "zeta") == 1);
}

static void classifies_input(void **state) {
    static const struct {
        const char *text;
        GramInput input;
    } cases[] = {
        {"", GRAM_INPUT_COMPLETE},
        {"x = '{' # (", GRAM_INPUT_COMPLETE},
        {"if (x) y = 1 else y = 2", GRAM_INPUT_COMPLETE},
        {"if (x) { y = 1 }", GRAM_INPUT_MAY_GO_ON},
        {"x +", GRAM_INPUT_INCOMPLETE},
        {"X[1,", GRAM_INPUT_INCOMPLETE},
        {"[a, b] =", GRAM_INPUT_INCOMPLETE},
        {"f = function(int a)", GRAM_INPUT_INCOMPLETE},
        {"while (x) {\n y = 1", GRAM_INPUT_INCOMPLETE},
        {"s = 'one", GRAM_INPUT_INCOMPLETE},
        {"/* one", GRAM_INPUT_INCOMPLETE},
        {"x = )", GRAM_INPUT_INVALID},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(gram_classify(gram_of(state), cases[i].text), cases[i].input);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_host, close_host)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(keeps_variables_and_functions),
        TEST(prints_through_the_callback),
        TEST(passes_scalars_strings_and_lists),
        TEST(borrows_dense_cells),
        TEST(borrows_and_checks_csr),
        TEST(converts_the_other_precision),
        TEST(calls_by_position_and_name),
        TEST(results_outlive_the_interpreter),
        TEST(a_variables_cells_are_not_writable),
        TEST(redefinition_reaches_callers),
        TEST(survives_a_callee_that_does_not_compile),
        TEST(only_a_loop_leaves_work_behind),
        TEST(is_interrupted_from_another_thread),
        TEST(pauses_at_a_breakpoint),
        TEST(completes_and_helps),
        TEST(classifies_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
