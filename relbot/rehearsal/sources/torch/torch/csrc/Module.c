#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tinyblas.h"

/* The matrices arrive as the bytes of arrays of doubles. */
static PyObject *mm(PyObject *module, PyObject *arguments) {
  const char *a, *b;
  Py_ssize_t a_size, b_size, item = sizeof(double);
  int rows, inner, columns;
  if (!PyArg_ParseTuple(arguments, "y#y#iii", &a, &a_size, &b, &b_size, &rows, &inner, &columns)) return NULL;
  if (a_size != item * rows * inner || b_size != item * inner * columns)
    return PyErr_Format(PyExc_RuntimeError, "mat1 and mat2 shapes cannot be multiplied");
  PyObject *out = PyBytes_FromStringAndSize(NULL, item * rows * columns);
  if (out) tinyblas_gemm((const double *)a, (const double *)b, (double *)PyBytes_AsString(out), rows, inner, columns);
  return out;
}

static PyObject *arch_flags(PyObject *module, PyObject *unused) {
#ifdef ARCH_FLAGS
  return PyUnicode_FromString(ARCH_FLAGS);
#else
  Py_RETURN_NONE;
#endif
}

static PyMethodDef methods[] = {
    {"_mm", mm, METH_VARARGS, NULL},
    {"_cuda_getArchFlags", arch_flags, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "torch._C", NULL, -1, methods};

PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&definition); }
