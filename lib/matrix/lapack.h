// What the solvers and decompositions share: LAPACK, loaded on first need, and working copies in
// its layout. They all compute in double precision, whatever their operands have.
#ifndef GRAM_MATRIX_LAPACK_H
#define GRAM_MATRIX_LAPACK_H

#include "lib/matrix/blas.h"

#include <cblas.h>
#include <lapacke.h>

// The _work forms allocate nothing.
#define LAPACK_FUNCTIONS(X)         \
    X(getrf, LAPACKE_dgetrf_work)   \
    X(laswp, LAPACKE_dlaswp_work)   \
    X(potrf, LAPACKE_dpotrf_work)   \
    X(geqrt, LAPACKE_dgeqrt_work)   \
    X(gemqrt, LAPACKE_dgemqrt_work) \
    X(larfg, LAPACKE_dlarfg_work)   \
    X(larft, LAPACKE_dlarft_work)   \
    X(larfb, LAPACKE_dlarfb_work)   \
    X(gels, LAPACKE_dgels_work)     \
    X(syevd, LAPACKE_dsyevd_work)   \
    X(geev, LAPACKE_dgeev_work)     \
    X(gesdd, LAPACKE_dgesdd_work)   \
    X(trsm, cblas_dtrsm)

// Each runs on the calling thread, and is safe inside tasks if it is called IN_OPENBLAS.
typedef struct Lapack {
#define X(name, symbol) __typeof__(symbol) *(name);
    LAPACK_FUNCTIONS(X)
#undef X
} Lapack;

const Lapack *lapack_load(Error *error); // NULL on failure; also readies blas_gemm

// Columns for each task of a factorization, and for each of its steps.
enum { PANEL_WIDTH = 96 };

// A new dense transpose in double precision, which is the matrix in column-major order, or NULL.
Matrix *columns_of(Matrix *matrix, Error *error);
// The way back. It gives a new reference, or NULL.
Matrix *matrix_from_columns(Matrix *columns, Precision precision, Error *error);

// Takes over a reference to a dense matrix, which may be NULL. Gives one with the same cells in
// this precision that nobody else holds, or NULL.
Matrix *matrix_make_own(Matrix *dense, Precision precision, Error *error);

// Room for as many doubles as a workspace query asked for, to be given to buffer_free, or NULL.
double *lapack_workspace(double count, Error *error);

bool columns_are_finite(const Matrix *columns);
// Fails, naming the function that needs them, unless they are.
Status columns_require_finite(const Matrix *columns, const char *function, Error *error);
// Up to the rounding of the precision in which the matrix was computed.
bool columns_are_symmetric(const Matrix *columns, Precision precision);

#endif
