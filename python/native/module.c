#include "python/native/native.h"

PyObject *gram_exception;

static PyObject *set_threads(PyObject *module, PyObject *object) {
    (void)module;
    int count = 0;
    if (!PyArg_Parse(object, "i", &count)) {
        return NULL;
    }
    if (count < 1) {
        return PyErr_Format(PyExc_ValueError, "there must be at least one thread, not %d", count);
    }
    gram_set_threads(count);
    Py_RETURN_NONE;
}

static PyObject *set_max_memory(PyObject *module, PyObject *object) {
    (void)module;
    size_t bytes = PyLong_AsSize_t(object);
    if (PyErr_Occurred()) {
        return NULL;
    }
    gram_set_max_memory(bytes);
    Py_RETURN_NONE;
}

static bool find_main_thread(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *identity = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (identity) {
        interrupts_init(PyLong_AsUnsignedLong(identity));
    }
    Py_XDECREF(identity);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    return !PyErr_Occurred();
}

static PyMethodDef functions[] = {
    {"set_threads", set_threads, METH_O, "Sets how many threads all interpreters share."},
    {"set_max_memory", set_max_memory, METH_O, "Limits the bytes of all interpreters' matrices."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gram._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(bugprone-reserved-identifier): Python's naming
    gram_exception = PyErr_NewExceptionWithDoc(
        "gram.Error", "A failure in DML, with its place, source line and call stack.", NULL, NULL);
    PyObject *module = gram_exception && find_main_thread() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Error", gram_exception) != 0 ||
                   PyModule_AddType(module, &session_type) != 0 ||
                   PyModule_AddType(module, &value_type) != 0 ||
                   PyModule_AddStringConstant(module, "version", gram_version()) != 0)) {
        Py_CLEAR(module);
    }
    return module;
}
