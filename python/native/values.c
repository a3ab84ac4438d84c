// Values on their way between Python and DML. gram._arrays does what needs NumPy or SciPy.
#include "python/native/native.h"

// Takes over `arguments`. NumPy is imported only once it is needed.
static PyObject *call_arrays(const char *name, PyObject *arguments) {
    static PyObject *module;
    if (!module && arguments) {
        module = PyImport_ImportModule("gram._arrays");
    }
    PyObject *function = module && arguments ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *result = function ? PyObject_Call(function, arguments, NULL) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

static GramValue *checked(GramValue *value) {
    if (!value) {
        PyErr_NoMemory();
    }
    return value;
}

// ---- Into DML ----

enum { VALUES, ROW_STARTS, COLUMNS, ARRAY_COUNT };

static void release_buffers(void *owner) {
    Py_buffer *buffers = owner;
    PyGILState_STATE state = PyGILState_Ensure();
    for (int i = 0; i < ARRAY_COUNT; i++) {
        PyBuffer_Release(&buffers[i]);
    }
    PyMem_Free(buffers);
    PyGILState_Release(state);
}

// `parts` is what gram._arrays.parts gives.
static GramValue *lend_matrix(Session *session, PyObject *parts) {
    Py_buffer *buffers = PyMem_Calloc(ARRAY_COUNT, sizeof *buffers);
    if (!buffers) {
        return checked(NULL);
    }
    GramMatrix matrix = {0};
    if (!PyArg_ParseTuple(parts, "LLy*|y*y*", &matrix.rows, &matrix.cols, &buffers[VALUES],
                          &buffers[ROW_STARTS], &buffers[COLUMNS])) {
        PyMem_Free(buffers);
        return NULL;
    }
    matrix.values = buffers[VALUES].buf;
    matrix.row_starts = buffers[ROW_STARTS].buf;
    matrix.columns = buffers[COLUMNS].buf;
    matrix.is_single = buffers[VALUES].itemsize == sizeof(float);
    GramValue *value = gram_matrix(session->gram, &matrix, release_buffers, buffers);
    if (!value) {
        session_raise(session);
    }
    return value;
}

static GramValue *from_string(PyObject *string) {
    PyObject *bytes = PyUnicode_AsEncodedString(string, "utf-8", "surrogateescape");
    GramValue *value =
        bytes ? checked(gram_string(PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes))) : NULL;
    Py_XDECREF(bytes);
    return value;
}

bool entries_read(Session *session, PyObject *objects, PyObject *names, Entries *entries) {
    Py_ssize_t count = PyTuple_GET_SIZE(objects);
    Py_ssize_t unnamed = count - (names ? PyTuple_GET_SIZE(names) : 0);
    *entries = (Entries){.values = PyMem_Calloc(count, sizeof *entries->values),
                         .names = PyMem_Calloc(count, sizeof *entries->names)};
    if (!entries->values || !entries->names) {
        return checked(NULL);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (i >= unnamed && !PyArg_Parse(PyTuple_GET_ITEM(names, i - unnamed),
                                         "s;names in DML must be str", &entries->names[i])) {
            return false;
        }
        if (!(entries->values[i] = value_from_python(session, PyTuple_GET_ITEM(objects, i)))) {
            return false;
        }
        entries->count++;
    }
    return true;
}

void entries_free(Entries *entries) {
    for (int64_t i = 0; i < entries->count; i++) {
        gram_value_free((GramValue *)entries->values[i]);
    }
    PyMem_Free(entries->values);
    PyMem_Free(entries->names);
}

static GramValue *from_collection(Session *session, PyObject *collection) {
    bool has_names = PyDict_Check(collection);
    PyObject *items = has_names ? PyDict_Values(collection) : Py_NewRef(collection);
    PyObject *objects = items ? PySequence_Tuple(items) : NULL;
    PyObject *names = objects && has_names ? PySequence_Tuple(collection) : NULL;
    Entries entries = {0};
    GramValue *list = NULL;
    if (objects && (names || !has_names) && entries_read(session, objects, names, &entries) &&
        !(list = gram_list(entries.count, entries.values, entries.names))) {
        PyErr_SetString(gram_exception, "the list is too large or too deep");
    }
    entries_free(&entries);
    Py_XDECREF(names);
    Py_XDECREF(objects);
    Py_XDECREF(items);
    return list;
}

static GramValue *from_array(Session *session, PyObject *array) {
    PyObject *parts = call_arrays("parts", PyTuple_Pack(1, array));
    GramValue *value = !parts                 ? NULL
                       : PyTuple_Check(parts) ? lend_matrix(session, parts)
                                              : value_from_python(session, parts);
    Py_XDECREF(parts);
    return value;
}

GramValue *value_from_python(Session *session, PyObject *object) {
    if (PyBool_Check(object)) {
        return checked(gram_boolean(object == Py_True));
    }
    if (PyLong_Check(object)) {
        int64_t integer = PyLong_AsLongLong(object);
        return PyErr_Occurred() ? NULL : checked(gram_int(integer));
    }
    if (PyFloat_Check(object)) {
        return checked(gram_double(PyFloat_AS_DOUBLE(object)));
    }
    if (PyUnicode_Check(object)) {
        return from_string(object);
    }
    if (Py_IS_TYPE(object, &value_type)) {
        if (((Value *)object)->session != session) {
            PyErr_SetString(PyExc_ValueError, "this Value belongs to another Gram");
            return NULL;
        }
        return checked(gram_value_share(((Value *)object)->handle));
    }
    if (Py_EnterRecursiveCall(" while passing a value to DML")) {
        return NULL;
    }
    bool is_collection = PyList_Check(object) || PyTuple_Check(object) ||
                         PyDict_CheckExact(object) ||
                         (PyDict_Check(object) && !PyObject_HasAttrString(object, "tocsr"));
    GramValue *value = (is_collection ? from_collection : from_array)(session, object);
    Py_LeaveRecursiveCall();
    return value;
}

// ---- Out of DML ----

PyObject *value_wrap(Session *session, GramValue *handle) {
    Value *value = checked(handle) ? (Value *)PyType_GenericAlloc(&value_type, 0) : NULL;
    if (!value) {
        gram_value_free(handle);
        return NULL;
    }
    value->session = (Session *)Py_XNewRef(session);
    value->handle = handle;
    return (PyObject *)value;
}

static PyObject *expose(const GramValue *matrix, const void *bytes, int64_t size,
                        bool is_writable) {
    Value *value = (Value *)value_wrap(NULL, gram_value_share(matrix));
    if (value) {
        value->bytes = bytes ? bytes : "";
        value->size = size;
        value->is_writable = is_writable;
    }
    return (PyObject *)value;
}

static PyObject *to_array(Session *session, const GramValue *value) {
    GramMatrix m;
    gram_as_matrix(value, &m);
    int64_t count = m.row_starts ? m.row_starts[m.rows] : m.rows * m.cols;
    const char *type = m.is_single ? "f" : "d";
    PyObject *values = expose(value, m.values, count * (m.is_single ? 4 : 8), m.is_writable);
    if (!m.row_starts) {
        return call_arrays("dense", Py_BuildValue("(LL)sN", m.rows, m.cols, type, values));
    }
    return call_arrays("sparse", Py_BuildValue("(LL)sNNNi", m.rows, m.cols, type, values,
                                               expose(value, m.row_starts, (m.rows + 1) * 8, false),
                                               expose(value, m.columns, count * 4, false),
                                               session->densifies));
}

PyObject *entries_to_python(Session *session, const GramValue *list) {
    PyObject *entries = PyList_New(gram_list_count(list));
    for (int64_t i = 0; entries && i < gram_list_count(list); i++) {
        PyObject *entry = value_to_python(session, gram_list_entry(list, i));
        PyList_SET_ITEM(entries, i, entry);
        if (!entry) {
            Py_CLEAR(entries);
        }
    }
    return entries;
}

// A dict if every entry has a name of its own.
static PyObject *to_collection(Session *session, const GramValue *list) {
    PyObject *entries = entries_to_python(session, list);
    PyObject *named = entries ? PyDict_New() : NULL;
    for (int64_t i = 0; named && i < gram_list_count(list); i++) {
        const char *name = gram_list_name(list, i);
        if (name && PyDict_SetItemString(named, name, PyList_GET_ITEM(entries, i)) != 0) {
            Py_CLEAR(named);
        }
    }
    bool is_named =
        named && PyDict_GET_SIZE(named) > 0 && PyDict_GET_SIZE(named) == gram_list_count(list);
    PyObject *collection = named ? Py_NewRef(is_named ? named : entries) : NULL;
    Py_XDECREF(named);
    Py_XDECREF(entries);
    return collection;
}

PyObject *value_to_python(Session *session, const GramValue *value) {
    size_t length = 0;
    const char *string = gram_as_string(value, &length);
    switch (gram_type(value)) {
    case GRAM_BOOLEAN:
        return PyBool_FromLong(gram_as_int(value));
    case GRAM_INT:
        return PyLong_FromLongLong(gram_as_int(value));
    case GRAM_DOUBLE:
        return PyFloat_FromDouble(gram_as_double(value));
    case GRAM_STRING:
        return decode_text(string, length);
    case GRAM_MATRIX:
        return to_array(session, value);
    case GRAM_LIST:
        return to_collection(session, value);
    default:
        return value_wrap(session, gram_value_share(value));
    }
}

// ---- The type Value ----

static void value_dealloc(PyObject *object) {
    Value *value = (Value *)object;
    gram_value_free(value->handle);
    Py_XDECREF(value->session);
    PyObject_Free(value);
}

static int value_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    Value *value = (Value *)object;
    if (!value->bytes) {
        PyErr_SetString(PyExc_BufferError, "a Value is not an array");
        return -1;
    }
    return PyBuffer_FillInfo(view, object, (void *)value->bytes, value->size, !value->is_writable,
                             flags);
}

static PyObject *value_repr(PyObject *object) {
    Value *value = (Value *)object;
    if (!value->session) {
        return PyUnicode_FromString("<an array of a DML matrix>");
    }
    if (!session_enter(value->session)) {
        return NULL;
    }
    const char *text = gram_format(value->session->gram, value->handle, 0);
    PyObject *result = text ? PyUnicode_DecodeUTF8(text, strlen(text) - (*text != 0), "replace")
                            : session_raise(value->session);
    session_leave(value->session);
    return result;
}

PyTypeObject value_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "gram.Value",
    .tp_doc = "A value that stays in DML's form: a frame, or what Gram.hold was given.",
    .tp_basicsize = sizeof(Value),
    .tp_dealloc = value_dealloc,
    .tp_repr = value_repr,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = value_get_buffer},
};
