// Moving dense cells.

// Each group takes DEPTH * GROUP_SIZE cells of a block.
#define FIRST_CELL ((Long)GROUP * GROUP_SIZE * DEPTH + THREAD)

KERNEL void copy_block(CELLS(from), Long from_stride, CELLS(to), Long to_stride, Long rows,
                       Long cols) {
    Place step = place_of(GROUP_SIZE, cols);
    Place reading = place_of(FIRST_CELL, cols);
    Place writing = reading;
    real values[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; k++) {
        values[k] = reading.row < rows ? AT(from, reading.row * from_stride + reading.col) : 0;
        reading = place_after(reading, step, cols);
    }
    UNROLLED for (int k = 0; k < DEPTH && writing.row < rows; k++) {
        AT(to, writing.row * to_stride + writing.col) = values[k];
        writing = place_after(writing, step, cols);
    }
}

KERNEL void fill_block(double value, CELLS(to), Long to_stride, Long rows, Long cols) {
    Place step = place_of(GROUP_SIZE, cols);
    Place place = place_of(FIRST_CELL, cols);
    for (int k = 0; k < DEPTH && place.row < rows; k++) {
        AT(to, place.row * to_stride + place.col) = value;
        place = place_after(place, step, cols);
    }
}

// Each group takes a tile of DEPTH * GROUP_SIZE cells, 1 << col_bits wide, through shared memory,
// so that both reads and writes are contiguous. One cell in 32 is padding, against bank conflicts.
#define PADDED(i) ((i) + ((i) >> 5))

KERNEL void transpose(CELLS(from), CELLS(to), Long rows, Long cols, Long col_bits, Long row_bits) {
    SHARED real tile[PADDED(DEPTH * GROUP_SIZE)];
    Place corner = place_of(GROUP, ((cols - 1) >> col_bits) + 1);
    Long top = corner.row << row_bits;
    Long left = corner.col << col_bits;
    UNROLLED for (int k = 0; k < DEPTH; k++) {
        int i = k * GROUP_SIZE + THREAD;
        Long row = top + (i >> col_bits);
        Long col = left + (i & ((1 << col_bits) - 1));
        tile[PADDED(i)] = row < rows && col < cols ? AT(from, row * cols + col) : 0;
    }
    BARRIER();
    UNROLLED for (int k = 0; k < DEPTH; k++) {
        int i = k * GROUP_SIZE + THREAD;
        int row = i & ((1 << row_bits) - 1);
        int col = i >> row_bits;
        if (top + row < rows && left + col < cols) {
            AT(to, (left + col) * rows + top + row) = tile[PADDED((row << col_bits) + col)];
        }
    }
}

// Each thread fetches one cell of the result. Axis 0 is its last.
#define EACH_AXIS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define AXIS_PARAMETERS(i) , Long size##i, Long stride##i
#define TAKE_AXIS(i)                                 \
    if (size##i > 1) {                               \
        place = place_of(place.row, size##i);        \
        source += place.col * stride##i;             \
    }

KERNEL void permute(CELLS(from), CELLS(to), Long cells EACH_AXIS(AXIS_PARAMETERS)) {
    Place place = {ITEM, 0};
    Long source = 0;
    EACH_AXIS(TAKE_AXIS)
    if (ITEM < cells) {
        AT(to, ITEM) = AT(from, source);
    }
}
