#include "lib/dist/files.h"

#include "lib/dist/rules.h"
#include "lib/io/cells.h"

#include <sys/stat.h>

enum { BAND_SIZE = 4 }; // in units of the smallest matrix that is partitioned

typedef struct Reading {
    RowFilter filter;
    Partitioner *partitioner;
    const char *path;
    bool is_given_up; // by all ranks, so that there is nothing left to agree on
} Reading;

static void choose_share(RowFilter *filter) {
    const Partitioner *partitioner = ((Reading *)filter)->partitioner;
    if (partitioner_finds_large(partitioner, filter->whole)) {
        Stretch share = own_share(partitioner, filter->whole.rows);
        filter->first = share.first;
        filter->count = share.count;
    }
}

// A rank may fail at any point, and goes straight to its last checkpoint, which then meets the
// others' next. Comparing sizes catches most mistakes with copies of a file on local disks.
static Status checkpoint(Reading *reading, Status status, Shape size, Error *error) {
    Ranks *ranks = reading->partitioner->ranks;
    Shape first = size;
    reading->is_given_up = true;
    TRY(ranks_agree(ranks, status, error));
    TRY(ranks_broadcast(ranks, &first, sizeof first, 0, error));
    if (!shape_equal(size, first)) {
        status = FAIL(error, "%s is not the same on ranks 0 and %d", reading->path, ranks->self);
    }
    TRY(ranks_agree(ranks, status, error));
    reading->is_given_up = false;
    return STATUS_OK;
}

static Status combine(RowFilter *filter, double *values, int64_t count, Aggregate aggregate,
                      Error *error) {
    Reading *reading = (Reading *)filter;
    TRY(checkpoint(reading, STATUS_OK, (Shape){count, -1}, error));
    return ranks_all_reduce(reading->partitioner->ranks, values, count, PRECISION_DOUBLE, aggregate,
                            error);
}

// A file that is missing everywhere is left for the reader to report.
static Status check_file(Reading *reading, Error *error) {
    struct stat facts = {.st_mode = S_IFDIR};
    Status status =
        stat(reading->path, &facts) != 0 || S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)
            ? STATUS_OK
            : FAIL(error, "cannot read %s on several ranks: it is not an ordinary file",
                   reading->path);
    return checkpoint(reading, status, (Shape){S_ISREG(facts.st_mode) ? facts.st_size : 0, -1},
                      error);
}

static Status publish(Reading *reading, Status status, FileData *data, Error *error) {
    Partitioner *partitioner = reading->partitioner;
    bool is_part = partitioner_finds_large(partitioner, reading->filter.whole);
    Shape shape = is_part        ? reading->filter.whole
                  : data->matrix ? data->matrix->shape
                  : data->frame  ? data->frame->shape
                                 : (Shape){data->count, (int64_t)data->scalar.length};
    TRY(reading->is_given_up ? status : checkpoint(reading, status, shape, error));
    partitioner->reads += is_part;
    return is_part ? partition_new(partitioner, shape, CUT_ROWS, data->matrix, &data->matrix, error)
                   : STATUS_OK;
}

Status partitioner_read(Partitioner *partitioner, const char *path, const FileOption *options,
                        int option_count, Precision precision, FileData *data, Error *error) {
    const Ranks *ranks = partitioner->ranks;
    Reading reading = {
        {choose_share, .self = ranks->self, .readers = ranks->count, .combine = combine},
        partitioner,
        .path = path};
    TRY(check_file(&reading, error));
    Status status =
        file_read_rows(path, options, option_count, precision, &reading.filter, data, error);
    status = publish(&reading, status, data, error);
    if (status != STATUS_OK) {
        file_data_free(data);
    }
    return status;
}

typedef struct Delivery {
    const Partition *partition;
    bool is_out_of_step; // a transfer has failed, so no collective may follow
} Delivery;

// Rank 0 asks, and gets the rows. Asking for none ends the delivery.
static Status deliver(Delivery *delivery, Stretch *request, Matrix **band, Error *error) {
    const Partition *partition = delivery->partition;
    Ranks *ranks = partition->partitioner->ranks;
    delivery->is_out_of_step = true;
    TRY(ranks_broadcast(ranks, request, sizeof *request, 0, error));
    Region wanted = region_along(partition->whole->shape, CUT_ROWS, *request);
    TRY(partition_fetch(partition, ranks->self == 0 ? wanted : (Region){0}, band, error));
    delivery->is_out_of_step = false;
    return STATUS_OK;
}

static Status fetch_band(void *delivery, int64_t first, int64_t count, Matrix **band,
                         Error *error) {
    return deliver(delivery, &(Stretch){first, count}, band, error);
}

static Status serve_until_end(Delivery *delivery, Error *error) {
    Status status = STATUS_OK;
    Stretch request = {0};
    do {
        Matrix *nothing = NULL;
        status = deliver(delivery, &request, &nothing, error);
        matrix_release(nothing);
    } while (status == STATUS_OK && request.count > 0);
    return status;
}

static Status count_all_nonzeros(const Partition *partition, double *nonzeros, Error *error) {
    TRY(matrix_to_host(partition->part, error));
    *nonzeros = (double)count_nonzeros(partition->part);
    return ranks_all_reduce(partition->partitioner->ranks, nonzeros, 1, PRECISION_DOUBLE,
                            AGGREGATE_SUM, error);
}

Status partitioner_write(Partitioner *partitioner, const char *path, const FileOption *options,
                         int option_count, const FileData *data, Error *error) {
    Delivery delivery = {.partition = partition_of(data->matrix)};
    RowSource rows = {fetch_band, &delivery, .band_cells = BAND_SIZE * partitioner->least_cells};
    FileData banded = *data;
    if (delivery.partition) {
        TRY(count_all_nonzeros(delivery.partition, &rows.nonzeros, error));
        banded.rows = &rows;
        partitioner->writes++;
    }
    Status status = partitioner->ranks->self == 0
                        ? file_write(path, options, option_count, &banded, error)
                        : STATUS_OK;
    if (delivery.is_out_of_step) {
        return status;
    }
    TRY(delivery.partition ? serve_until_end(&delivery, error) : STATUS_OK);
    return ranks_agree(partitioner->ranks, status, error);
}
