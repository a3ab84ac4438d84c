// What follows the libraries' dense algebra.

// A library lets 0 * NaN and 0 * Infinity spoil a sum, so the NaN cells of c = a b are summed
// again. Cell (i, k) of `a` is at i * a_down + k * a_across. If c is symmetric, its upper triangle
// is also mirrored.
KERNEL void repair_product(CELLS(a), Long a_down, Long a_across, CELLS(b), Long b_down,
                           Long b_across, CELLS(c), Long rows, Long cols, Long inner,
                           Long is_symmetric) {
    if (ITEM >= rows * cols) {
        return;
    }
    Place place = place_of(ITEM, cols);
    if (is_symmetric && place.col < place.row) {
        return;
    }
    real cell = AT(c, ITEM);
    if (cell != cell) {
        double sum = 0;
        for (Long k = 0; k < inner && sum == sum; k++) {
            sum += term(AT(a, place.row * a_down + k * a_across),
                        AT(b, k * b_down + place.col * b_across));
        }
        AT(c, ITEM) = cell = sum;
    }
    if (is_symmetric) {
        AT(c, place.col * cols + place.row) = cell;
    }
}

// Each thread sums one cell of a stack of products, each of `rows` by `cols`.
KERNEL void batch_product(CELLS(a), Long a_down, Long a_across, CELLS(b), Long b_down,
                          Long b_across, CELLS(c), Long rows, Long cols, Long inner, Long batches) {
    Place cell = place_of(ITEM, cols);
    Place line = place_of(cell.row, rows);
    if (line.row >= batches) {
        return;
    }
    Long left = line.row * rows * inner + line.col * a_down;
    Long right = line.row * inner * cols + cell.col * b_across;
    real sum = 0;
    for (Long k = 0; k < inner; k++) {
        sum += term(AT(a, left + k * a_across), AT(b, right + k * b_down));
    }
    AT(c, ITEM) = sum;
}

KERNEL void clear_upper(CELLS(x), Long side) {
    Place place = place_of(ITEM, side);
    if (place.col > place.row) {
        AT(x, ITEM) = 0;
    }
}

// The solvers work in float64 in either precision, as on the CPU.
KERNEL void widen_cells(CELLS(from), GLOBAL double *restrict to, Long count) {
    if (ITEM < count) {
        to[ITEM] = AT(from, ITEM);
    }
}

KERNEL void narrow_cells(GLOBAL const double *restrict from, CELLS(to), Long count) {
    if (ITEM < count) {
        AT(to, ITEM) = from[ITEM];
    }
}
