// LU with partial pivoting, a panel of columns at each step. LAPACK factors the panel, and tasks
// apply it to the columns on its right, B's included.
#include "lib/base/integers.h"
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/matrix/blas.h"
#include "lib/matrix/lapack.h"
#include "lib/matrix/solve.h"

typedef struct Lu {
    const Lapack *lapack;
    System system;
    int side;
    int *pivots;    // rows, counted from 1
    int64_t panels; // of A
    int64_t step;
} Lu;

typedef struct Panel {
    double *cells;
    int first, width;
} Panel;

// B's panels are numbered after A's.
static Panel panel_at(const Lu *lu, int64_t index) {
    bool is_in_a = index < lu->panels;
    int64_t first = (is_in_a ? index : index - lu->panels) * PANEL_WIDTH;
    int64_t width = min_int((is_in_a ? lu->side : lu->system.count) - first, PANEL_WIDTH);
    return (Panel){(is_in_a ? lu->system.a : lu->system.b) + first * lu->side, (int)first,
                   (int)width};
}

static void factor_panel(const Lu *lu, Panel panel) {
    int *pivots = lu->pivots + panel.first;
    IN_OPENBLAS(lu->lapack->getrf(LAPACK_COL_MAJOR, lu->side - panel.first, panel.width,
                                  panel.cells + panel.first, lu->side, pivots));
    for (int i = 0; i < panel.width; i++) {
        pivots[i] += panel.first;
    }
}

// Solves for the target's rows that face the factor's triangle, and takes them out of the rows
// below, for L, or above, for U.
static void substitute(const Lu *lu, Panel factor, CBLAS_UPLO triangle, Panel target) {
    bool is_lower = triangle == CblasLower;
    IN_OPENBLAS(lu->lapack->trsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans,
                                 is_lower ? CblasUnit : CblasNonUnit, factor.width, target.width, 1,
                                 factor.cells + factor.first, lu->side, target.cells + factor.first,
                                 lu->side));
    int first_other = is_lower ? factor.first + factor.width : 0;
    blas_gemm(&(Gemm){.precision = PRECISION_DOUBLE,
                      .rows = target.width,
                      .cols = is_lower ? lu->side - first_other : factor.first,
                      .inner = factor.width,
                      .left = {.cells = target.cells + factor.first, .stride = lu->side},
                      .right = {.cells = factor.cells + first_other, .stride = lu->side},
                      .out = target.cells + first_other,
                      .out_stride = lu->side,
                      .accumulates = true,
                      .subtracts = true});
}

static void swap_rows(const Lu *lu, Panel target, int first, int end) {
    IN_OPENBLAS(lu->lapack->laswp(LAPACK_COL_MAJOR, target.width, target.cells, lu->side, first + 1,
                                  end, lu->pivots, 1));
}

static void eliminate(void *context, int64_t task, int worker) {
    (void)worker;
    const Lu *lu = context;
    Panel factor = panel_at(lu, lu->step);
    Panel target = panel_at(lu, lu->step + 1 + task);
    swap_rows(lu, target, factor.first, factor.first + factor.width);
    substitute(lu, factor, CblasLower, target);
    if (task == 0 && lu->step + 1 < lu->panels) {
        factor_panel(lu, target); // for the next step, while the others finish this one
    }
}

static void finish(void *context, int64_t task, int worker) {
    (void)worker;
    const Lu *lu = context;
    Panel target = panel_at(lu, task);
    if (task < lu->panels) {
        swap_rows(lu, target, target.first + target.width, lu->side); // only L is touched
        return;
    }
    for (int64_t step = lu->panels - 1; step >= 0; step--) {
        substitute(lu, panel_at(lu, step), CblasUpper, target);
    }
}

Status lu_solve(System system, Error *error) {
    Lu lu = {.lapack = lapack_load(error),
             .system = system,
             .side = (int)system.side,
             .panels = divide_up(system.side, PANEL_WIDTH)};
    if (!lu.lapack) {
        return STATUS_FAILED;
    }
    lu.pivots = memory_allocate(system.side, sizeof(int));
    if (!lu.pivots) {
        return FAIL_MEMORY(error);
    }
    int64_t all_panels = lu.panels + divide_up(system.count, PANEL_WIDTH);
    factor_panel(&lu, panel_at(&lu, 0));
    for (lu.step = 0; lu.step < lu.panels && !is_interrupted(); lu.step++) {
        parallel_for(all_panels - lu.step - 1, eliminate, &lu);
    }
    Status status = unless_interrupted(STATUS_OK, error); // pivots may be missing
    if (status == STATUS_OK) {
        parallel_for(all_panels, finish, &lu);
    }
    memory_free(lu.pivots);
    return status;
}
