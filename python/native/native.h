// gram._native: what the Python package needs to do in C.
#ifndef GRAM_PYTHON_NATIVE_H
#define GRAM_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "include/gram.h"

// The GIL guards every field.
typedef struct Session {
    PyObject_HEAD Gram *gram;
    PyObject *kept; // the strings that the interpreter borrows
    const char **arguments, **folders;
    PyObject *print, *display, *progress;
    bool densifies;
    PyThread_type_lock lock;
    unsigned long user;  // the thread that holds the lock, or 0
    PyObject *raised[3]; // by a callback: the type, the value and the traceback
} Session;

// A handle as a Python object. One without a session is a buffer: an array of a matrix.
typedef struct Value {
    PyObject_HEAD Session *session;
    GramValue *handle;
    const void *bytes;
    Py_ssize_t size;
    bool is_writable;
} Value;

extern PyTypeObject session_type, value_type;
extern PyObject *gram_exception;

// One thread at a time uses a session, between these two. Entering may raise an exception.
bool session_enter(Session *session);
void session_leave(Session *session);
PyObject *session_raise(Session *session); // why the interpreter last failed; returns NULL

// The session must have been entered. Each gives NULL after raising an exception.
GramValue *value_from_python(Session *session, PyObject *object);
PyObject *value_to_python(Session *session, const GramValue *value);
PyObject *value_wrap(Session *session, GramValue *handle);            // takes over the handle
PyObject *entries_to_python(Session *session, const GramValue *list); // without their names

// The entries of a list, or the arguments of a call.
typedef struct Entries {
    const GramValue **values;
    const char **names;
    int64_t count;
} Entries;

// Both are tuples. `names`, which may be NULL, go with the last objects. Free even after a failure.
bool entries_read(Session *session, PyObject *objects, PyObject *names, Entries *entries);
void entries_free(Entries *entries);

// Between these two, Ctrl-C interrupts the interpreter if this is the main thread.
void interrupts_init(unsigned long main_thread);
bool interrupts_begin(Gram *gram);
void interrupts_end(bool has_begun);

// Bytes that are not UTF-8, as a file may hold, survive the way to Python and back.
static inline PyObject *decode_text(const char *text, size_t length) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
}

#endif
