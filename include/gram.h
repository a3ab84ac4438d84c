// libgram: an interpreter for DML.
#ifndef GRAM_H
#define GRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// One interpreter. Different ones may be used from different threads. Text that a function returns
// for an interpreter is UTF-8, and lasts until the next call on that interpreter.
typedef struct Gram Gram;

typedef enum GramDevice {
    GRAM_DEVICE_AUTO,
    GRAM_DEVICE_CPU,
    GRAM_DEVICE_CUDA,
    GRAM_DEVICE_OPENCL,
} GramDevice;

typedef struct GramJob GramJob; // see gram_job_join

// Zero is the default of every field. The interpreter borrows the strings and streams.
typedef struct GramOptions {
    GramDevice device;
    bool single_precision;
    bool no_optimizer;
    bool check_only; // gram_run_* compile, report several errors, and do not run
    bool has_seed;   // makes every unseeded rand and sample repeatable
    int64_t seed;
    const char *const *arguments;       // "NAME=VALUE" for each $NAME; ends with NULL
    const char *const *library_folders; // before GRAM_PATH and the stdlib; ends with NULL
    FILE *output;                       // what the script prints; standard output by default
    FILE *explain;                      // if set, receives the instruction lists
    FILE *stats;                        // if set, receives time by instruction, and memory use
    int stats_rows;                     // 10 by default
    int binary_block_size;              // of the files that write makes in binary; 1000 by default
    bool deflates_binary;
    bool stops_on_nan; // fail where finite values give NaN or infinity; implies no_optimizer
    FILE *profile;     // if set, receives time and memory by source line

    // Callbacks, each of which may be NULL, and the pointer that they are given.
    void *context;
    // Takes the place of `output`. It gets whole lines, not terminated by a zero byte.
    void (*print)(void *context, const char *text, size_t length);
    // Receives pictures, such as "image/svg+xml", instead of the terminal.
    void (*display)(void *context, const char *media_type, const void *data, size_t size);
    // Receives progress()'s bar instead of the terminal. Each line replaces the last; "" removes
    // it.
    void (*progress)(void *context, const char *line);
    // Is called by breakpoint(), whose place and source line `place` shows. Until it returns, the
    // session holds the paused function's variables. Returning false ends the run with an error.
    // This is the only callback that may use the interpreter.
    bool (*breakpoint)(void *context, Gram *gram, const char *place);

    GramJob *job; // if set, gram_run_* are distributed over it, and every rank must make each call
} GramOptions;

Gram *gram_new(const GramOptions *wanted); // NULL if memory runs out
void gram_free(Gram *gram);

// Whether a GPU is starting in the background, which gram_free would wait for. A program that is
// about to end may call _Exit instead, but not exit.
bool gram_is_starting_device(const Gram *gram);

// Each compiles and runs a script, and returns false if that fails. `name` is for messages. The
// script stands alone: it neither sees nor changes the session.
bool gram_run_file(Gram *gram, const char *path);
bool gram_run_text(Gram *gram, const char *name, const char *text);

// Translates an ONNX model into `folder`/model.dml and weights.safetensors, or returns false.
bool gram_import_onnx(Gram *gram, const char *path, const char *folder);

// Why the last run failed: its place, the source line and the DML call stack, over several lines.
const char *gram_error(const Gram *gram);

// Makes the run or call in progress fail soon. Safe in a signal handler, and from any thread.
void gram_interrupt(Gram *gram);
bool gram_was_interrupted(const Gram *gram); // whether that is why the last one failed

// ---- Values ----

// An immutable value. A function that returns a pointer without const gives a handle for
// gram_value_free, or NULL on failure. No function takes over a handle that it is given.
// Handles may outlive the interpreter, and any thread may free one at any time.
typedef struct GramValue GramValue;

typedef enum GramType {
    GRAM_BOOLEAN = 1,
    GRAM_INT,
    GRAM_DOUBLE,
    GRAM_STRING,
    GRAM_MATRIX,
    GRAM_LIST,
    GRAM_FRAME, // can be passed on and formatted
} GramType;

// A dense matrix holds its cells row after row, without gaps. In a CSR matrix, row i holds entries
// row_starts[i] to row_starts[i + 1] - 1, row_starts[0] is 0, and columns count from 0 and
// increase strictly within a row.
typedef struct GramMatrix {
    int64_t rows, cols;
    const void *values;        // doubles, or floats
    const int64_t *row_starts; // rows + 1 of them; NULL if the matrix is dense
    const int32_t *columns;
    bool is_single;   // the values are floats
    bool is_trusted;  // going in: skip the pass that checks row_starts and columns
    bool is_writable; // coming out: nothing but this handle has the values, so you may change them
} GramMatrix;

GramValue *gram_boolean(bool truth);
GramValue *gram_int(int64_t integer);
GramValue *gram_double(double real);
GramValue *gram_string(const char *text, size_t length);
// `names`, or any one of them, may be NULL.
GramValue *gram_list(int64_t count, const GramValue *const *entries, const char *const *names);

// Borrows the arrays, and never writes to them. Only values of the other precision than the
// interpreter's are copied. Leave the arrays unchanged until release(owner) is called: that happens
// once, on any thread, when no handle or variable needs them, or at once on failure. `release` may
// be NULL. gram_error explains a failure.
GramValue *gram_matrix(Gram *gram, const GramMatrix *matrix, void (*release)(void *owner),
                       void *owner);

GramValue *gram_value_share(const GramValue *value); // another handle; copies no cells
void gram_value_free(GramValue *value);              // accepts NULL

// What these return lasts as long as the handle. For another type they give 0, false or NULL.
GramType gram_type(const GramValue *value);
int64_t gram_as_int(const GramValue *value);                        // also of a boolean
double gram_as_double(const GramValue *value);                      // of any number
const char *gram_as_string(const GramValue *value, size_t *length); // `length` may be NULL
bool gram_as_matrix(const GramValue *value, GramMatrix *matrix);    // copies no cells
int64_t gram_list_count(const GramValue *list);
const GramValue *gram_list_entry(const GramValue *list, int64_t index); // from 0
const char *gram_list_name(const GramValue *list, int64_t index);       // NULL if it has none

// ---- The session: variables, functions and sourced files that last ----

// Runs DML in the session, one top-level statement after another. A statement that fails or is
// interrupted ends the run. It changes no variable, except that a loop leaves what it had reached.
// Functions may be defined again, and sourced files that have changed are read again. A bare
// expression prints its value; but if it ends the text and `last` is not NULL, *last gets the value
// instead. Otherwise *last becomes NULL.
bool gram_eval(Gram *gram, const char *name, const char *text, GramValue **last);
bool gram_load(Gram *gram, const char *path); // the same for a script, which prints only by print

bool gram_set(Gram *gram, const char *name, const GramValue *value); // NULL removes the variable
GramValue *gram_get(Gram *gram, const char *name);
const char *gram_variable_name(const Gram *gram, int index); // from 0; NULL past the last
void gram_reset(Gram *gram);                                 // empties the session

// Calls "f" or "alias::f": a function of the session, of the library, or a builtin. `names`, or any
// one of them, may be NULL for arguments by position; defaults apply. Gives a list of all results,
// by name. Only the first call with the same names compiles anything.
GramValue *gram_call(Gram *gram, const char *function, int count, const GramValue *const *arguments,
                     const char *const *names);

// ---- For prompts and notebooks ----

typedef enum GramInput {
    GRAM_INPUT_COMPLETE,
    GRAM_INPUT_MAY_GO_ON, // complete, but an `else` could follow
    GRAM_INPUT_INCOMPLETE,
    GRAM_INPUT_INVALID, // gram_eval will say why
} GramInput;

GramInput gram_classify(Gram *gram, const char *text);

// What could replace bytes *start to `cursor` - 1 of `text`, sorted and followed by NULL:
// variables, "function(", "alias::", "argument=", keywords, or inside quotes files and "folder/".
const char *const *gram_complete(Gram *gram, const char *text, size_t cursor, size_t *start);

// On a function, builtin, alias or variable. NULL if there is none, and gram_error says so.
const char *gram_help(Gram *gram, const char *name);

// The instructions for statements, which do not run, or for a function by name. NULL on failure.
const char *gram_explain(Gram *gram, const char *text);

// A value as the REPL shows it, in whole lines that fit `width` characters; 0 means 80.
const char *gram_format(Gram *gram, const GramValue *value, int width);
// The same in a few words: "1000x20 matrix, dense, 160 kB".
const char *gram_summarize(Gram *gram, const GramValue *value);

// ---- The process ----

// These two hold for the whole process. By default Gram uses every processor that it may run on,
// and nearly all the memory that the machine and its cgroup allow.
void gram_set_threads(int count);
void gram_set_max_memory(size_t bytes);

// Under an MPI launcher, joins its job, and otherwise sets *job to NULL. It sets the two limits
// above to this rank's share of the machine, and on every rank but the first silences stdout and
// stderr. On failure it prints why. A job serves one interpreter, on the thread that joined it.
bool gram_job_join(GramJob **job);
// Says whether every rank has succeeded. If runs failed, one rank prints its gram_error. After a
// failure the process must exit, which ends the others. `job` may be NULL.
bool gram_job_leave(GramJob *job, bool has_succeeded);

// Lists the GPUs that were found, and why any back end is unusable.
void gram_describe_devices(FILE *stream);

const char *gram_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
