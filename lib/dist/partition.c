#include "lib/dist/partition.h"

#include "lib/base/memory.h"
#include "lib/deferred/queue.h"

// A gather that is merely convenient may take one part in this many of a rank's memory.
enum { SPARE_SHARES = 4 };

static void release(Storage *storage) {
    Partition *partition = (Partition *)storage->replica;
    storage->replica = NULL;
    matrix_release(partition->part);
    memory_free(partition);
}

Partition *partition_of(const Matrix *matrix) {
    Replica *replica = matrix && !matrix->values->host_valid ? matrix->values->replica : NULL;
    return replica && replica->release == release ? (Partition *)replica : NULL;
}

static Status gather(Partition *partition, Matrix **result, Error *error) {
    Partitioner *partitioner = partition->partitioner;
    Shape shape = partition->whole->shape;
    double bytes = 0;
    TRY(partition_bytes(partition, &bytes, error));
    if (bytes + bytes / partitioner->ranks->count > partitioner->memory) {
        return FAIL(error,
                    "this needs all of a distributed " SHAPE_FORMAT
                    " matrix (%.3g GB) on each rank, which has %.3g GB for it and its own part",
                    SHAPE_OF(shape), bytes / 1e9, partitioner->memory / 1e9);
    }
    partitioner->gathers++;
    partitioner->on_gather(partitioner->context, shape);
    return partition_collect(partition, (Region){0, 0, shape}, result, error);
}

static Status download(Storage *storage, Error *error) {
    Partition *partition = (Partition *)storage->replica;
    if (partition->partitioner->is_alone) {
        return FAIL(error, "one rank alone cannot read a distributed " SHAPE_FORMAT " matrix",
                    SHAPE_OF(partition->whole->shape));
    }
    Matrix *result = NULL;
    Status status =
        (partition->cut == CUT_NONE ? partition_reduce : gather)(partition, &result, error);
    status = status == STATUS_OK ? matrix_to_host(result, error) : status;
    if (status == STATUS_OK) {
        promise_keep(partition->whole, result);
    }
    matrix_release(result);
    return status;
}

bool partitioner_finds_large(const Partitioner *partitioner, Shape shape) {
    return shape.rows > 1 && shape_cells(shape) >= partitioner->least_cells;
}

Status partition_new(Partitioner *partitioner, Shape shape, Cut cut, Matrix *part, Matrix **whole,
                     Error *error) {
    Partition *partition = memory_allocate(1, sizeof(Partition));
    *whole = partition ? matrix_new_dense(shape, part->precision, CONTENTS_ON_DEVICE, error) : NULL;
    if (!*whole) {
        matrix_release(part);
        memory_free(partition);
        return FAIL_MEMORY(error);
    }
    *partition = (Partition){{download, release, false}, partitioner, *whole, part, cut,
                             .aggregate = AGGREGATE_SUM, .divisor = 1};
    (*whole)->values->replica = &partition->replica;
    return STATUS_OK;
}

// The parts have their own queue, which knows nothing of the other's promises.
Status partition_admit(Matrix *matrix, Error *error) {
    return partition_of(matrix) || matrix_is_promise(matrix) ? matrix_to_host(matrix, error)
                                                             : STATUS_OK;
}

Status partition_gather_if_small(Matrix *matrix, Error *error) {
    if (matrix_is_partitioned(matrix)) {
        const Partition *partition = partition_of(matrix);
        double bytes = 0;
        TRY(partition_bytes(partition, &bytes, error));
        if (bytes * SPARE_SHARES > partition->partitioner->memory) {
            return STATUS_DECLINED;
        }
    }
    return matrix_to_host(matrix, error);
}

Status partitioner_run_locally(void *opaque, Operation *operation, Error *error) {
    const Partitioner *partitioner = opaque;
    TRY(operation_check(operation, error));
    Status status =
        partitioner->placer ? placer_run(partitioner->placer, operation, error) : STATUS_DECLINED;
    return status != STATUS_DECLINED ? status
           : partitioner->deferred
               ? deferred_run(partitioner->deferred, operation, partitioner->origin, error)
               : operation_run_on_cpu(operation, error);
}

Status partitioner_finish(Partitioner *partitioner, Error *error) {
    TRY(partitioner->deferred ? deferred_finish(partitioner->deferred, error) : STATUS_OK);
    return partitioner->placer ? placer_finish(partitioner->placer, error) : STATUS_OK;
}

static void report_runs(Text *out, const char *name, int64_t count) {
    if (count > 0) {
        text_format(out, "%-26s %-7s %21" PRId64 "\n", name, "mpi", count);
    }
}

void partitioner_report(const Partitioner *partitioner, Text *out) {
    for (OperationKind kind = 0; kind < OPERATION_COUNT; kind++) {
        report_runs(out, operation_name(kind), partitioner->runs[kind]);
    }
    report_runs(out, "read", partitioner->reads);
    report_runs(out, "write", partitioner->writes);
    report_runs(out, "parfor", partitioner->loops);
    report_runs(out, "gather", partitioner->gathers);
    ranks_report(partitioner->ranks, out);
}
