// read and write, on every rank at once. They succeed on all ranks or on none.
#ifndef GRAM_DIST_FILES_H
#define GRAM_DIST_FILES_H

#include "lib/dist/partition.h"
#include "lib/io/file.h"

// As file_read. Each rank keeps only its share of a large matrix, and all of anything else.
Status partitioner_read(Partitioner *partitioner, const char *path, const FileOption *options,
                        int option_count, Precision precision, FileData *data, Error *error);

// As file_write, which only rank 0 calls. A partitioned matrix reaches it a band at a time.
Status partitioner_write(Partitioner *partitioner, const char *path, const FileOption *options,
                         int option_count, const FileData *data, Error *error);

#endif
