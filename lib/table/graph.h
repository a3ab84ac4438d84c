// Searches of a graph, given as a square matrix whose cell (i, j) is not 0 for an edge from i to j.
// Each gives a column with a cell for each vertex.
#ifndef GRAM_TABLE_GRAPH_H
#define GRAM_TABLE_GRAPH_H

#include "lib/matrix/matrix.h"

// The largest vertex, counted from 1, that each is connected with. Directions are ignored.
Status label_components(const Matrix *graph, Matrix **result, Error *error);

// The length of the shortest path from `source`, counted from 1, or infinity. Cells are lengths.
Status find_path_lengths(const Matrix *graph, int64_t source, Matrix **result, Error *error);

#endif
