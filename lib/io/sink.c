#include "lib/io/sink.h"

#include "lib/base/clock.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/base/memory_limit.h"
#include "lib/base/threads.h"
#include "lib/io/description.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BATCH_BYTES = 1 << 19,
    BATCHES_PER_WORKER = 4,
    LARGEST_WRITE_BYTES = 1 << 30,
    OPEN_FOLDERS = 8
};

#define OPEN_FILES "/proc/self/fd/"

static Status fail_to_write(const char *path, Error *error) {
    return FAIL(error, "cannot write %s: %m", path);
}

// Names a hidden file beside `path`: a rename cannot cross file systems.
static Status name_temporary(Text *name, const char *path, const char *role, Error *error) {
    const char *slash = strrchr(path, '/');
    text_format(name, "%.*s.gram-%d-%" PRIx64 ".%s", slash ? (int)(slash + 1 - path) : 0, path,
                gettid(), clock_nanoseconds(), role);
    return name->failed ? FAIL_MEMORY(error) : STATUS_OK;
}

// Opening the file reports any failure.
static void create_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

// The names that SystemDS and Hadoop give to the pieces of one result.
static bool is_part(const struct dirent *entry) {
    static const char *const patterns[] = {"?(.)part-?([mr]-)+([0-9])?(.crc)",
                                           "?(.)+([0-9])-m-+([0-9])?(.crc)", "?(.)_SUCCESS?(.crc)"};
    bool matches = false;
    for (int i = 0; i < COUNT_OF(patterns); i++) {
        matches |= fnmatch(patterns[i], entry->d_name, FNM_EXTMATCH) == 0;
    }
    return matches && entry->d_type != DT_DIR;
}

// A faulty .mtd describes nothing.
static Status find_if_list(const char *path, bool *is_list, Error *error) {
    Description description = {.path = path};
    Status status = description_load_mtd(&description, error);
    *is_list = status == STATUS_OK && description_says(&description, KEY_DATA_TYPE, "list");
    description_free(&description);
    return status != STATUS_OK && blames_memory(error->message) ? status : STATUS_OK;
}

// Refuses a folder that holds anything but the parts of a result, or the entries of a list.
static Status check_replaceable(const char *path, Error *error) {
    DIR *folder = opendir(path);
    if (!folder) {
        return errno == ENOTDIR ? STATUS_OK : fail_to_write(path, error);
    }
    bool is_list = false;
    Status status = find_if_list(path, &is_list, error);
    Text inner = {0};
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (is_list && fnmatch("?(.)+([0-9])_*", name, FNM_EXTMATCH) == 0) {
            text_clear(&inner);
            text_format(&inner, "%s/%s", path, name);
            status = inner.failed ? FAIL_MEMORY(error) : check_replaceable(inner.chars, error);
        } else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !is_part(entry)) {
            status =
                FAIL(error, "cannot write %s: it is a folder that holds other files, such as %s",
                     path, name);
        }
    }
    text_free(&inner);
    closedir(folder);
    return status;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

// Removes a file, a link, or a folder that is a sink's own or has passed check_replaceable.
static void remove_result(const char *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

// Standard output or error, if `target` is what that leads to; otherwise -1.
static int standard_stream(const struct stat *target) {
    for (int file = STDOUT_FILENO; file <= STDERR_FILENO; file++) {
        struct stat facts;
        if (fstat(file, &facts) == 0 && facts.st_dev == target->st_dev &&
            facts.st_ino == target->st_ino) {
            return file;
        }
    }
    return -1;
}

// Not every file system has files without a name.
static int open_unnamed(char *temporary) {
    char *name = basename(temporary);
    char second = name[1];
    name[1] = '\0'; // which leaves the folder, as "folder/."
    int file = access(OPEN_FILES, X_OK) == 0
                   ? open(temporary, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                   : -1;
    name[1] = second;
    return file;
}

static bool give_name(const Sink *sink) {
    char path[sizeof OPEN_FILES + 16];
    snprintf(path, sizeof path, OPEN_FILES "%d", sink->file);
    return linkat(AT_FDCWD, path, AT_FDCWD, sink->temporary.chars, AT_SYMLINK_FOLLOW) == 0;
}

// `replaced` is NULL if there is no file yet.
static Status open_temporary(Sink *sink, const struct stat *replaced, Error *error) {
    TRY(name_temporary(&sink->temporary, sink->path, "new", error));
    create_folders(sink->temporary.chars);
    if (sink->is_folder) {
        return mkdir(sink->temporary.chars, 0777) == 0 ? STATUS_OK
                                                       : fail_to_write(sink->path, error);
    }
    sink->file = open_unnamed(sink->temporary.chars);
    sink->is_unnamed = sink->file >= 0;
    if (!sink->is_unnamed) {
        sink->file = open(sink->temporary.chars, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (sink->file >= 0 && replaced && S_ISREG(replaced->st_mode)) {
        fchmod(sink->file, replaced->st_mode & 0777);
    }
    return sink->file >= 0 ? STATUS_OK : fail_to_write(sink->path, error);
}

static Status open_target(Sink *sink, Error *error) {
    const char *path = sink->path;
    const char *name = basename(path);
    if (strspn(name, ".") == strlen(name)) {
        return FAIL(error, "cannot write \"%s\": that is not the name of a file", path);
    }
    struct stat facts;
    if (stat(path, &facts) != 0) {
        return open_temporary(sink, NULL, error);
    }
    if (S_ISDIR(facts.st_mode)) {
        TRY(check_replaceable(path, error));
    }
    int stream = standard_stream(&facts);
    if (stream < 0 && (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode))) {
        return open_temporary(sink, &facts, error);
    }
    if (sink->is_folder) {
        return FAIL(error, "cannot write a list to %s, since a list is a folder", path);
    }
    if (stream >= 0) {
        fflush(NULL); // what the script has printed comes first
    }
    sink->file = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    return sink->file >= 0 ? STATUS_OK : fail_to_write(path, error);
}

Status sink_open(Sink *sink, const char *path, Error *error) {
    *sink = (Sink){.path = path, .file = -1};
    TRY(open_target(sink, error));
    if (fnmatch("*.gz", path, FNM_CASEFOLD) != 0) {
        return STATUS_OK;
    }
    sink->gzip = gzdopen(sink->file, "wb1"); // higher levels gain little on numbers
    return sink->gzip ? STATUS_OK : FAIL_MEMORY(error);
}

Status sink_open_folder(Sink *sink, const char *path, Error *error) {
    *sink = (Sink){.path = path, .file = -1, .is_folder = true};
    return open_target(sink, error);
}

static Status write_bytes(const Sink *sink, const char *bytes, size_t length, Error *error) {
    for (size_t done = 0; done < length;) {
        size_t wanted = min_int((int64_t)(length - done), LARGEST_WRITE_BYTES);
        ssize_t count = sink->gzip ? gzwrite(sink->gzip, bytes + done, wanted)
                                   : write(sink->file, bytes + done, wanted);
        if (count <= 0 && (sink->gzip || errno != EINTR)) {
            return fail_to_write(sink->path, error);
        }
        done += max_int(count, 0);
    }
    return STATUS_OK;
}

Status sink_write(Sink *sink, const char *bytes, size_t length, Error *error) {
    if (sink->pending.failed) {
        return FAIL_MEMORY(error);
    }
    TRY(write_bytes(sink, sink->pending.chars, sink->pending.length, error));
    text_clear(&sink->pending);
    return write_bytes(sink, bytes, length, error);
}

Status sink_pass_on(Sink *sink, Error *error) {
    bool can_wait = sink->pending.length < BATCH_BYTES && !sink->pending.failed;
    return can_wait ? STATUS_OK : sink_write(sink, NULL, 0, error);
}

// A round spells several batches of items at once, each into its own share of the buffer.
typedef struct Round {
    Speller *spell;
    const void *context;
    int64_t first, count, batch_items;
    size_t batch_bytes;
    char *buffer;
    size_t lengths[MAX_THREADS * BATCHES_PER_WORKER];
} Round;

static void spell_batch(void *context, int64_t batch, int worker) {
    (void)worker;
    Round *round = context;
    int64_t begin = round->first + batch * round->batch_items;
    int64_t end = min_int(begin + round->batch_items, round->count);
    char *out = round->buffer + batch * round->batch_bytes;
    round->lengths[batch] = round->spell(round->context, begin, end, out) - out;
}

Status sink_write_items(Sink *sink, int64_t count, size_t item_bytes, Speller *spell,
                        const void *context, Error *error) {
    Round round = {.spell = spell, .context = context, .count = count};
    round.batch_items = max_int(1, min_int(count, BATCH_BYTES / item_bytes));
    round.batch_bytes = round.batch_items * item_bytes;
    int64_t batches =
        min_int(parallel_width() * BATCHES_PER_WORKER, divide_up(count, round.batch_items));
    round.buffer = buffer_allocate(batches, round.batch_bytes);
    Status status = round.buffer ? STATUS_OK : FAIL_MEMORY(error);
    for (; status == STATUS_OK && round.first < count; round.first += batches * round.batch_items) {
        batches = min_int(batches, divide_up(count - round.first, round.batch_items));
        parallel_for(batches, spell_batch, &round);
        for (int64_t i = 0; status == STATUS_OK && i < batches; i++) {
            status =
                sink_write(sink, round.buffer + i * round.batch_bytes, round.lengths[i], error);
        }
    }
    buffer_free(round.buffer);
    return status;
}

// Some file systems report a failed write only here.
static bool close_file(Sink *sink) {
    bool succeeds =
        sink->gzip ? gzclose(sink->gzip) == Z_OK : sink->file < 0 || close(sink->file) == 0;
    sink->gzip = NULL;
    sink->file = -1;
    return succeeds;
}

static Status finish_file(Sink *sink, Error *error) {
    TRY(sink_write(sink, NULL, 0, error));
    return (!sink->is_unnamed || give_name(sink)) && close_file(sink)
               ? STATUS_OK
               : fail_to_write(sink->path, error);
}

// Hadoop leaves .NAME.crc beside some files, and would refuse new contents that do not match it.
static void remove_checksum(const char *path) {
    const char *name = basename(path);
    Text checksum = {0};
    text_format(&checksum, "%.*s.%s.crc", (int)(name - path), path, name);
    unlink(text_string(&checksum));
    text_free(&checksum);
}

typedef struct Move {
    const char *from, *to;
} Move;

// Makes all the moves, or undoes those that were made.
static Status move_all(const Move *moves, int count, const char *path, Error *error) {
    for (int done = 0; done < count; done++) {
        if (rename(moves[done].from, moves[done].to) != 0) {
            Status status = fail_to_write(path, error);
            while (done-- > 0) {
                rename(moves[done].to, moves[done].from);
            }
            return status;
        }
    }
    return STATUS_OK;
}

// Two files cannot change at one instant. The old .mtd leaves first and the new one comes last,
// so a crash in between leaves data without a .mtd, and never data with the wrong one.
static Status swap_in(const Sink *data, const Sink *mtd, Text old[2], Error *error) {
    TRY(name_temporary(&old[0], data->path, "old.mtd", error));
    TRY(name_temporary(&old[1], data->path, "old", error));
    Move moves[4];
    int count = 0;
    struct stat facts;
    if (lstat(mtd->path, &facts) == 0) {
        moves[count++] = (Move){mtd->path, old[0].chars};
    }
    // A rename replaces only a file, and only by a file.
    if (lstat(data->path, &facts) == 0 && (data->is_folder || S_ISDIR(facts.st_mode))) {
        moves[count++] = (Move){data->path, old[1].chars};
    }
    moves[count++] = (Move){data->temporary.chars, data->path};
    moves[count++] = (Move){mtd->temporary.chars, mtd->path};
    TRY(move_all(moves, mtd->temporary.length > 0 ? count : count - 1, data->path, error));
    remove_checksum(data->path);
    remove_checksum(mtd->path);
    remove_result(old[0].chars);
    remove_result(old[1].chars);
    return STATUS_OK;
}

static Status prepare_mtd(Sink *mtd, const Text *contents, bool is_needed, Error *error) {
    struct stat facts;
    bool exists = stat(mtd->path, &facts) == 0;
    if (exists && !S_ISREG(facts.st_mode)) {
        return FAIL(error, "cannot write %s: it is not an ordinary file", mtd->path);
    }
    if (!contents || (!exists && !is_needed)) {
        return STATUS_OK;
    }
    TRY(open_temporary(mtd, exists ? &facts : NULL, error));
    TRY(sink_write(mtd, contents->chars, contents->length, error));
    return finish_file(mtd, error);
}

Status sink_commit(Sink *sink, const Text *mtd, bool needs_mtd, Error *error) {
    TRY(finish_file(sink, error));
    if (sink->temporary.length == 0) {
        return STATUS_OK;
    }
    Text mtd_path = {0};
    text_format(&mtd_path, "%s.mtd", sink->path);
    Sink mtd_sink = {.path = mtd_path.chars, .file = -1};
    Text old[2] = {{0}};
    Status status =
        mtd_path.failed ? FAIL_MEMORY(error) : prepare_mtd(&mtd_sink, mtd, needs_mtd, error);
    if (status == STATUS_OK) {
        status = swap_in(sink, &mtd_sink, old, error);
    }
    sink_close(&mtd_sink);
    text_free(&old[0]);
    text_free(&old[1]);
    text_free(&mtd_path);
    return status;
}

void sink_close(Sink *sink) {
    close_file(sink);
    if (sink->temporary.length > 0) {
        remove_result(sink->temporary.chars);
    }
    text_free(&sink->pending);
    text_free(&sink->temporary);
}
