// What one step of an LSTM does by cell, for one sequence of M units. Gates are 4M cells: input,
// forget, output and candidate. The other arrays are M cells.
#ifndef GRAM_MATRIX_KERNELS_LSTM_CELLS_H
#define GRAM_MATRIX_KERNELS_LSTM_CELLS_H

#include "lib/matrix/kernels/table.h"

typedef struct LstmAdvance {
    void *gates; // come as the previous output's share, and are left activated
    const void *input_share, *bias;
    const void *previous_c;
    void *c, *out; // `c` may be `previous_c`
} LstmAdvance;

typedef struct LstmRetreat {
    const void *gates, *previous_c, *c;
    const void *dout, *dout_of_caller; // their sum counts; the second may be NULL
    void *dc;                          // becomes that of the previous step
    void *dgates;                      // before activation
} LstmRetreat;

typedef struct LstmKernels {
    void (*advance)(const LstmAdvance *step, int64_t units);
    void (*retreat)(const LstmRetreat *step, int64_t units);
} LstmKernels;

DECLARE_KERNELS(LstmKernels, lstm_kernels)

#endif
