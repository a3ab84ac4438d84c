// The type Session: one interpreter. _native.pyi has the signatures.
#include "python/native/native.h"

bool session_enter(Session *session) {
    unsigned long thread = PyThread_get_thread_ident();
    if (session->user == thread) {
        PyErr_SetString(PyExc_RuntimeError, "a callback cannot use the Gram that called it");
        return false;
    }
    for (bool is_locked = PyThread_acquire_lock(session->lock, NOWAIT_LOCK); !is_locked;) {
        PyThreadState *state = PyEval_SaveThread();
        is_locked = PyThread_acquire_lock_timed(session->lock, -1, true) == PY_LOCK_ACQUIRED;
        PyEval_RestoreThread(state);
        if (!is_locked && PyErr_CheckSignals() != 0) {
            return false;
        }
    }
    session->user = thread;
    return true;
}

void session_leave(Session *session) {
    session->user = 0;
    PyThread_release_lock(session->lock);
}

PyObject *session_raise(Session *session) {
    const char *report = gram_error(session->gram);
    size_t length = strlen(report);
    PyObject *message = PyUnicode_DecodeUTF8(report, length - (length > 0), "replace");
    if (message) {
        PyErr_SetObject(gram_exception, message);
        Py_DECREF(message);
    }
    return NULL;
}

// ---- Running without the GIL ----

typedef struct Run {
    PyThreadState *thread;
    bool handles_signals;
} Run;

static Run run_begin(Session *session) {
    bool handles_signals = interrupts_begin(session->gram);
    return (Run){PyEval_SaveThread(), handles_signals};
}

// What a callback or a signal handler raises comes before the interpreter's own failure.
static bool run_end(Session *session, Run run, bool has_succeeded) {
    interrupts_end(run.handles_signals);
    PyEval_RestoreThread(run.thread);
    PyObject **raised = session->raised;
    if (raised[0]) {
        PyErr_Restore(raised[0], raised[1], raised[2]);
        raised[0] = NULL;
        return false;
    }
    if (!has_succeeded && PyErr_CheckSignals() == 0) {
        session_raise(session);
    }
    return has_succeeded;
}

static void call_back(Session *session, PyObject *callback, const char *text, size_t length) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!session->raised[0]) {
        PyObject *string = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
        PyObject *result = string ? PyObject_CallOneArg(callback, string) : NULL;
        if (!result) {
            PyErr_Fetch(&session->raised[0], &session->raised[1], &session->raised[2]);
            gram_interrupt(session->gram);
        }
        Py_XDECREF(result);
        Py_XDECREF(string);
    }
    PyGILState_Release(state);
}

static void print(void *session, const char *text, size_t length) {
    call_back(session, ((Session *)session)->print, text, length);
}

static void display(void *session, const char *media_type, const void *svg, size_t size) {
    (void)media_type;
    call_back(session, ((Session *)session)->display, svg, size);
}

static void progress(void *session, const char *line) {
    call_back(session, ((Session *)session)->progress, line, strlen(line));
}

// ---- Methods, each of which runs inside the session ----

static PyObject *eval(Session *session, PyObject *arguments) {
    const char *text = NULL;
    const char *name = NULL;
    int holds = false;
    if (!PyArg_ParseTuple(arguments, "ssp", &text, &name, &holds)) {
        return NULL;
    }
    GramValue *last = NULL;
    Run run = run_begin(session);
    bool has_run = run_end(session, run, gram_eval(session->gram, name, text, &last));
    PyObject *result = !has_run ? NULL
                       : !last  ? Py_NewRef(Py_None)
                       : holds  ? value_wrap(session, gram_value_share(last))
                                : value_to_python(session, last);
    gram_value_free(last);
    return result;
}

static PyObject *load(Session *session, PyObject *arguments) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &path)) {
        return NULL;
    }
    Run run = run_begin(session);
    return run_end(session, run, gram_load(session->gram, path)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *call(Session *session, PyObject *arguments) {
    const char *function = NULL;
    PyObject *objects = NULL;
    PyObject *names = NULL;
    Entries given = {0};
    PyObject *results = NULL;
    if (PyArg_ParseTuple(arguments, "sO!O!", &function, &PyTuple_Type, &objects, &PyTuple_Type,
                         &names) &&
        entries_read(session, objects, names, &given)) {
        Run run = run_begin(session);
        GramValue *list =
            gram_call(session->gram, function, (int)given.count, given.values, given.names);
        results = run_end(session, run, list) ? entries_to_python(session, list) : NULL;
        gram_value_free(list);
    }
    entries_free(&given);
    return results;
}

static PyObject *get(Session *session, PyObject *arguments) {
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name)) {
        return NULL;
    }
    Run run = run_begin(session);
    GramValue *value = gram_get(session->gram, name);
    PyObject *result = run_end(session, run, value) ? value_to_python(session, value) : NULL;
    gram_value_free(value);
    return result;
}

static PyObject *set(Session *session, PyObject *arguments) {
    const char *name = NULL;
    PyObject *object = NULL;
    GramValue *value = NULL;
    if (!PyArg_ParseTuple(arguments, "s|O", &name, &object) ||
        (object && !(value = value_from_python(session, object)))) {
        return NULL;
    }
    Run run = run_begin(session);
    bool is_set = run_end(session, run, gram_set(session->gram, name, value));
    gram_value_free(value);
    return is_set ? Py_NewRef(Py_None) : NULL;
}

static PyObject *hold(Session *session, PyObject *arguments) {
    PyObject *object = NULL;
    GramValue *value =
        PyArg_ParseTuple(arguments, "O", &object) ? value_from_python(session, object) : NULL;
    return value ? value_wrap(session, value) : NULL;
}

static void append_or_clear(PyObject **list, const char *text) {
    PyObject *string = decode_text(text, strlen(text));
    if (!string || PyList_Append(*list, string) != 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(string);
}

static PyObject *variables(Session *session, PyObject *arguments) {
    (void)arguments;
    PyObject *names = PyList_New(0);
    for (int i = 0; names && gram_variable_name(session->gram, i); i++) {
        append_or_clear(&names, gram_variable_name(session->gram, i));
    }
    return names;
}

static PyObject *reset(Session *session, PyObject *arguments) {
    (void)arguments;
    Run run = run_begin(session);
    gram_reset(session->gram);
    return run_end(session, run, true) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *complete(Session *session, PyObject *arguments) {
    const char *text = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &text)) {
        return NULL;
    }
    size_t start = strlen(text);
    const char *const *words = gram_complete(session->gram, text, strlen(text), &start);
    PyObject *choices = PyList_New(0);
    for (; choices && words && *words; words++) {
        append_or_clear(&choices, *words);
    }
    return Py_BuildValue("sN", text + start, choices);
}

static PyObject *classify(Session *session, PyObject *arguments) {
    static const char *const kinds[] = {[GRAM_INPUT_COMPLETE] = "complete",
                                        [GRAM_INPUT_MAY_GO_ON] = "complete",
                                        [GRAM_INPUT_INCOMPLETE] = "incomplete",
                                        [GRAM_INPUT_INVALID] = "invalid"};
    const char *text = NULL;
    return PyArg_ParseTuple(arguments, "s", &text)
               ? PyUnicode_FromString(kinds[gram_classify(session->gram, text)])
               : NULL;
}

static PyObject *help(Session *session, PyObject *arguments) {
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &name)) {
        return NULL;
    }
    const char *text = gram_help(session->gram, name);
    return text ? PyUnicode_DecodeUTF8(text, strlen(text), "replace") : session_raise(session);
}

#define METHODS(X) \
    X(eval)        \
    X(load) X(call) X(get) X(set) X(hold) X(variables) X(reset) X(complete) X(classify) X(help)

static PyObject *run_inside(PyObject *(*method)(Session *, PyObject *), PyObject *session,
                            PyObject *arguments) {
    if (!session_enter((Session *)session)) {
        return NULL;
    }
    PyObject *result = method((Session *)session, arguments);
    session_leave((Session *)session);
    return result;
}

#define X(name)                                                              \
    static PyObject *name##_inside(PyObject *session, PyObject *arguments) { \
        return run_inside(name, session, arguments);                         \
    }
METHODS(X)
#undef X

static PyObject *interrupt(PyObject *session, PyObject *nothing) {
    (void)nothing;
    gram_interrupt(((Session *)session)->gram);
    Py_RETURN_NONE;
}

// ---- The type ----

// Of a tuple of bytes, which it borrows. It ends with NULL.
static const char **strings_of(PyObject *tuple) {
    const char **strings = PyMem_Calloc(PyTuple_GET_SIZE(tuple) + 1, sizeof *strings);
    if (!strings) {
        PyErr_NoMemory();
    }
    for (Py_ssize_t i = 0; strings && i < PyTuple_GET_SIZE(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GET_ITEM(tuple, i), "y", &strings[i])) {
            PyMem_Free(strings);
            return NULL;
        }
    }
    return strings;
}

static bool start(Session *session, PyObject *arguments) {
    int device = 0, is_single = 0, optimizes = 0, densifies = 0;
    PyObject *seed = NULL, *folders = NULL, *values = NULL;
    if (!PyArg_ParseTuple(arguments, "ipppOO!O!OOO", &device, &is_single, &optimizes, &densifies,
                          &seed, &PyTuple_Type, &folders, &PyTuple_Type, &values, &session->print,
                          &session->display, &session->progress) ||
        !(session->folders = strings_of(folders)) || !(session->arguments = strings_of(values))) {
        return false;
    }
    session->kept = Py_NewRef(arguments);
    session->densifies = densifies;
    GramOptions options = {(GramDevice)device,
                           .single_precision = is_single,
                           .no_optimizer = !optimizes,
                           .has_seed = seed != Py_None,
                           .seed = seed != Py_None ? PyLong_AsLongLong(seed) : 0,
                           .arguments = session->arguments,
                           .library_folders = session->folders,
                           .context = session,
                           .print = print,
                           .display = session->display != Py_None ? display : NULL,
                           .progress = session->progress != Py_None ? progress : NULL};
    if (!PyErr_Occurred() &&
        (!(session->lock = PyThread_allocate_lock()) || !(session->gram = gram_new(&options)))) {
        PyErr_NoMemory();
    }
    return session->gram;
}

static PyObject *session_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *session = PyType_GenericAlloc(type, 0);
    if (session && !start((Session *)session, arguments)) {
        Py_CLEAR(session);
    }
    return session;
}

static void session_dealloc(PyObject *object) {
    Session *session = (Session *)object;
    gram_free(session->gram);
    if (session->lock) {
        PyThread_free_lock(session->lock);
    }
    PyMem_Free(session->arguments);
    PyMem_Free(session->folders);
    Py_XDECREF(session->kept);
    PyObject_Free(session);
}

#define X(name) {#name, name##_inside, METH_VARARGS, NULL},
static PyMethodDef methods[] = {METHODS(X){"interrupt", interrupt, METH_NOARGS, NULL}, {0}};
#undef X

PyTypeObject session_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "gram._native.Session",
    .tp_basicsize = sizeof(Session),
    .tp_new = session_new,
    .tp_dealloc = session_dealloc,
    .tp_methods = methods,
};
