// Arithmetic on what workers report: gradients or models, as lists that may hold further lists.
#ifndef GRAM_INTERP_TRAINING_REPORTS_H
#define GRAM_INTERP_TRAINING_REPORTS_H

#include "interp/vm.h"

// Replaces reports[0] by the sum of all, added in order, over `divisor`. Of entries that are
// neither numbers nor matrices it keeps its own.
Status reports_add(Call *call, Value *reports, int64_t count, double divisor);

// How many numbers it holds, those in matrices included.
int64_t report_length(Value report);

// Copies those to a dense column. Fails unless the report is laid out as `like` is.
Status report_flatten(Value *report, Value like, Matrix *column, Error *error);

// The reverse. The matrices become views of the column.
Status report_refill(Value *report, const Matrix *column, Error *error);

#endif
