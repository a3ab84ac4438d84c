#include "lib/dist/files.h"

#include "lib/dist/rules.h"
#include "lib/io/cells.h"

#include <sys/stat.h>

enum { BAND_SIZE = 4 }; // in units of the smallest matrix that is partitioned

static void choose_share(RowFilter *filter) {
    const Partitioner *partitioner = filter->context;
    if (partitioner_finds_large(partitioner, filter->whole)) {
        Stretch share = own_share(partitioner, filter->whole.rows);
        filter->first = share.first;
        filter->count = share.count;
    }
}

static Status check_readable_by_all(const char *path, Error *error) {
    struct stat facts;
    return stat(path, &facts) != 0 || S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)
               ? STATUS_OK
               : FAIL(error, "cannot read %s on several ranks: it is not an ordinary file", path);
}

// This catches most mistakes with copies of a file on local disks.
static Status check_same_shape(Ranks *ranks, const char *path, Shape own, Error *error) {
    Shape first = own;
    TRY(ranks_broadcast(ranks, &first, sizeof first, 0, error));
    Status status =
        shape_equal(own, first)
            ? STATUS_OK
            : FAIL(error, "%s is " SHAPE_FORMAT " on rank 0, but " SHAPE_FORMAT " on rank %d", path,
                   SHAPE_OF(first), SHAPE_OF(own), ranks->self);
    return ranks_agree(ranks, status, error);
}

static Status publish(Partitioner *partitioner, const char *path, Shape filtered, FileData *data,
                      Error *error) {
    bool is_part = partitioner_finds_large(partitioner, filtered);
    Shape shape = is_part        ? filtered
                  : data->matrix ? data->matrix->shape
                  : data->frame  ? data->frame->shape
                                 : (Shape){data->count, (int64_t)data->scalar.length};
    TRY(check_same_shape(partitioner->ranks, path, shape, error));
    partitioner->reads += is_part;
    return is_part ? partition_new(partitioner, shape, CUT_ROWS, data->matrix, &data->matrix, error)
                   : STATUS_OK;
}

Status partitioner_read(Partitioner *partitioner, const char *path, const FileOption *options,
                        int option_count, Precision precision, FileData *data, Error *error) {
    RowFilter filter = {choose_share, .context = partitioner};
    *data = (FileData){0};
    Status status = check_readable_by_all(path, error);
    if (status == STATUS_OK) {
        status = file_read_rows(path, options, option_count, precision, &filter, data, error);
    }
    status = ranks_agree(partitioner->ranks, status, error);
    status = status == STATUS_OK ? publish(partitioner, path, filter.whole, data, error) : status;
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
