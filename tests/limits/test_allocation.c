// test_allocation DEVICE SCRIPT... fails the first allocation of each script, then the second, and
// so on; and the same in a session and an ONNX import. Each attempt must give the usual result or
// say that memory ran out, and must leave no block, descriptor or partial file behind.
#include "include/gram.h"
#include "tests/limits/faults.h"
#include "tests/unit/files.h"

#include <dirent.h>
#include <fcntl.h>

enum { OUTPUT_BYTES = 1 << 16, SKIPPED = 77 };

typedef struct Output {
    char text[OUTPUT_BYTES];
    size_t length;
} Output;

static Output output;
static GramDevice device;
static char **scripts;

static void print(void *context, const char *text, size_t length) {
    (void)context;
    length = min_int(length, OUTPUT_BYTES - 1 - output.length);
    memcpy(output.text + output.length, text, length);
    output.text[output.length += length] = '\0';
}

static Gram *new_interpreter(void) {
    static const char *const folders[] = {ROOT "/stdlib", NULL};
    output.text[output.length = 0] = '\0';
    return gram_new(
        &(GramOptions){device, .has_seed = true, .library_folders = folders, .print = print});
}

static void check(bool holds, const char *name, Faults attempt, const char *fault,
                  const char *detail) {
    if (!holds) {
        fail_msg("%s, with allocation %ld %s: %s\n%s", name, attempt.first,
                 attempt.persists ? "and all later ones failing" : "failing", fault, detail);
    }
}

static int lowest_free_descriptor(void) {
    int descriptor = open("/", O_RDONLY);
    close(descriptor);
    return descriptor;
}

static int count_files(void) {
    int count = 0;
    DIR *folder = opendir(".");
    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

// Does some work under the faults, checks its outcome, and says whether any allocation failed.
typedef bool Attempt(const char *name, Faults attempt);

static void fail_each_allocation(const char *name, Attempt *attempt, bool counts_arenas) {
    attempt(name, (Faults){0});
    int descriptor = lowest_free_descriptor();
    int files = count_files();
    for (int persists = 0; persists <= !counts_arenas; persists++) {
        Faults next = {0, persists, counts_arenas};
        for (bool was_reached = true; was_reached;) {
            next.first++;
            long blocks = live_blocks;
            was_reached = attempt(name, next);
            if (device != GRAM_DEVICE_CPU && live_blocks > blocks) {
                blocks = live_blocks; // a device keeps new kernels; only a leak would recur
                attempt(name, next);
            }
            check(live_blocks <= blocks, name, next, "memory leaked", "");
            check(lowest_free_descriptor() == descriptor, name, next, "a file stayed open", "");
            check(count_files() == files, name, next, "a file was left or lost", "");
        }
        assert_true(next.first > 1);
    }
}

static void check_outcome(Gram *gram, bool succeeds, const char *name, Faults attempt) {
    static Output usual;
    if (attempt.first == 0) {
        check(succeeds, name, attempt, "it fails anyway", gram_error(gram));
        usual = output;
    } else if (succeeds) {
        check(strcmp(output.text, usual.text) == 0, name, attempt, "wrong output", output.text);
    } else {
        check(strstr(gram_error(gram), "out of memory"), name, attempt, "wrong error",
              gram_error(gram));
        check(strncmp(output.text, usual.text, output.length) == 0, name, attempt,
              "wrong output before the error", output.text);
    }
}

static bool run_script(const char *path, Faults attempt) {
    start_faults(attempt);
    Gram *gram = new_interpreter();
    bool succeeds = gram && gram_run_file(gram, path);
    bool was_reached = stop_faults();
    if (gram) {
        check_outcome(gram, succeeds, path, attempt);
    }
    gram_free(gram);
    return was_reached;
}

static void scripts_end_cleanly(void **state) {
    (void)state;
    for (char **path = scripts; *path; path++) {
        fail_each_allocation(*path, run_script, false);
    }
}

static bool import_model(const char *name, Faults attempt) {
    Gram *gram = new_interpreter();
    start_faults(attempt);
    bool succeeds = gram_import_onnx(gram, "model.onnx", "imported");
    bool was_reached = stop_faults();
    succeeds =
        succeeds &&
        gram_run_text(gram, name, "print(sum(as.matrix(read('imported/weights.safetensors')[1])))");
    FILE *script = succeeds ? fopen("imported/model.dml", "r") : NULL;
    if (script) {
        char text[OUTPUT_BYTES];
        print(NULL, text, fread(text, 1, sizeof text, script));
        fclose(script);
    }
    check_outcome(gram, succeeds, name, attempt);
    gram_free(gram);
    return was_reached;
}

static void an_import_ends_cleanly(void **state) {
    (void)state;
    Gram *gram = new_interpreter();
    assert_true(gram_run_file(gram, ROOT "/tests/limits/allocation/export.dml"));
    gram_free(gram);
    fail_each_allocation("the import", import_model, false);
}

static const char VARIABLES[] = "X = matrix(seq(1, 6), 2, 3); L = list(a=1, b=X); s = 'text'\n"
                                "twice = function(matrix[double] A) return (matrix[double] B) {"
                                "  for (i in 1:1) { B = 2 * A } }";
static const char STATE[] = "print(sum(twice(X)) + ' ' + length(L) + ' ' + s + ' ' + exists(Y))";

// Each changes what STATE prints, or nothing.
static bool take_step(Gram *gram, int step) {
    static const double cells[] = {1, 2, 3, 4};
    GramValue *value = NULL;
    GramValue *result = NULL;
    bool succeeds = false;
    if (step == 0) {
        succeeds =
            gram_eval(gram, "step",
                      "if (TRUE) { X[1, 1] = 9; L = append(L, X); s = s + 1; Y = 1; Z = 2 }", NULL);
    } else if (step == 1) {
        succeeds = gram_eval(gram, "step", "twice(X)", &value) && gram_format(gram, value, 0) &&
                   gram_help(gram, "sum");
    } else if (step == 2) {
        succeeds = gram_eval(
            gram, "step", "twice = function(matrix[double] A) return (double b) { b = 0 }", NULL);
    } else {
        value = gram_matrix(gram, &(GramMatrix){2, 2, .values = cells}, NULL, NULL);
        result = value ? gram_call(gram, "twice", 1, (const GramValue *[]){value}, NULL) : NULL;
        succeeds = result && gram_set(gram, "X", gram_list_entry(result, 0));
    }
    gram_value_free(value);
    gram_value_free(result);
    return succeeds;
}

static int session_step;

static bool use_session(const char *name, Faults attempt) {
    Gram *gram = new_interpreter();
    assert_true(gram_eval(gram, name, VARIABLES, NULL));
    assert_true(gram_eval(gram, name, STATE, NULL));
    Output before = output;
    start_faults(attempt);
    bool succeeds = take_step(gram, session_step);
    bool was_reached = stop_faults();
    if (!succeeds) {
        check(strstr(gram_error(gram), "out of memory"), name, attempt, "wrong error",
              gram_error(gram));
        output.length = 0;
        check(gram_eval(gram, name, STATE, NULL), name, attempt, "it died", gram_error(gram));
        check(session_step == 2 || strcmp(output.text, before.text) == 0, name, attempt,
              "a variable changed", output.text);
        succeeds = take_step(gram, session_step);
    }
    check(succeeds && gram_eval(gram, name, STATE, NULL), name, attempt, "it died",
          gram_error(gram));
    check_outcome(gram, true, name, attempt);
    gram_free(gram);
    return was_reached;
}

static void a_session_lives_on(void **state) {
    (void)state;
    for (session_step = 0; session_step < 4; session_step++) {
        fail_each_allocation("the session", use_session, false);
        if (device == GRAM_DEVICE_CPU) {
            fail_each_allocation("the session", use_session, true);
        }
    }
}

static bool has_device(void) {
    Gram *gram = new_interpreter();
    bool works = gram_run_text(gram, "probe", "");
    fputs(gram_error(gram), stderr);
    gram_free(gram);
    return works;
}

int main(int count, char **arguments) {
    assert_true(count > 2);
    device = strcmp(arguments[1], "opencl") == 0 ? GRAM_DEVICE_OPENCL
             : strcmp(arguments[1], "cuda") == 0 ? GRAM_DEVICE_CUDA
                                                 : GRAM_DEVICE_CPU;
    scripts = arguments + 2;
    gram_set_threads(2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(scripts_end_cleanly, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(an_import_ends_cleanly, enter_folder, leave_folder),
        cmocka_unit_test_setup_teardown(a_session_lives_on, enter_folder, leave_folder),
    };
    if (device != GRAM_DEVICE_CPU) {
        cmocka_set_skip_filter("an_import*");
    }
    return has_device() ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
