#include "lib/io/replace.h"

#include "lib/base/clock.h"
#include "lib/io/description.h"
#include "lib/io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

Status fail_to_write(const char *path, Error *error) {
    return FAIL(error, "cannot write %s: %m", path);
}

Status name_temporary(Text *name, const char *path, const char *role, Error *error) {
    const char *slash = strrchr(path, '/');
    text_format(name, "%.*s.gram-%d-%" PRIx64 ".%s", slash ? (int)(slash + 1 - path) : 0, path,
                gettid(), clock_nanoseconds(), role);
    return name->failed ? FAIL_MEMORY(error) : STATUS_OK;
}

static bool exists(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

// The names that SystemDS and Hadoop give to the pieces of one result.
static bool is_named_as_part(const char *name) {
    return fnmatch(
               "?(.)@(_SUCCESS|@(part-?([mr]-)|+([0-9])-m-)[0-9][0-9][0-9][0-9]+([0-9]))?(.crc)",
               name, FNM_EXTMATCH) == 0;
}

// An entry and its .mtd come as a pair, unlike somebody's 2024_notes.txt.
static bool is_of_an_entry(const char *path, const char *name) {
    if (fnmatch(".+([0-9])_*.crc", name, FNM_EXTMATCH) == 0) {
        return true;
    }
    char mtd[MTD_PATH_BYTES];
    mtd_path_of(path, mtd);
    return fnmatch("+([0-9])_*", name, FNM_EXTMATCH) == 0 &&
           (exists(mtd) || fnmatch("*.mtd", name, 0) == 0);
}

// A .mtd that cannot be read may be that of a list whose write was cut short.
static bool may_be_list(const char *path) {
    Description description = {.path = path};
    Error unused;
    bool may_be = description_load_mtd(&description, &unused) != STATUS_OK ||
                  description_says(&description, KEY_DATA_TYPE, "list");
    description_free(&description);
    return may_be;
}

Status check_replaceable(const char *path, Error *error) {
    DIR *folder = opendir(path);
    if (!folder) {
        return errno == ENOTDIR || !exists(path) ? STATUS_OK : fail_to_write(path, error);
    }
    char mtd[MTD_PATH_BYTES];
    mtd_path_of(path, mtd);
    bool is_result = exists(mtd); // without one, the parts are those of another program
    bool is_list = may_be_list(path);
    Text inner = {0};
    Status status = STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        text_clear(&inner);
        text_format(&inner, "%s/%s", path, name);
        if (inner.failed) {
            status = FAIL_MEMORY(error);
        } else if (is_result && is_list && is_of_an_entry(inner.chars, name)) {
            status = check_replaceable(inner.chars, error);
        } else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
                   !(is_result && is_named_as_part(name) && !is_folder(inner.chars))) {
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

void remove_result(const char *path) {
    if (unlink(path) != 0 && errno != ENOENT) {
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    }
}

// For file systems that cannot exchange names, such as NFS. A file stays in place meanwhile.
static bool trade_in_steps(Trade trade, const char *spare) {
    bool is_linked = !is_folder(trade.temporary) && link(trade.path, spare) == 0;
    if (!is_linked && rename(trade.path, spare) != 0) {
        return false;
    }
    bool is_moved = rename(trade.temporary, trade.path) == 0;
    if (is_moved && rename(spare, trade.temporary) == 0) {
        return true;
    }
    int reason = errno;
    if (is_moved) {
        rename(trade.path, trade.temporary);
    }
    if (rename(spare, trade.path) == 0) {
        unlink(spare); // a rename between two links of one file leaves both
    }
    errno = reason;
    return false;
}

static bool make_trade(Trade trade, const char *spare) {
    if (!exists(trade.path)) {
        return rename(trade.temporary, trade.path) == 0;
    }
    if (!exists(trade.temporary)) {
        return rename(trade.path, trade.temporary) == 0;
    }
    return renameat2(AT_FDCWD, trade.temporary, AT_FDCWD, trade.path, RENAME_EXCHANGE) == 0 ||
           trade_in_steps(trade, spare);
}

Status trade_all(const Trade *trades, int count, Error *error) {
    Text spare = {0};
    Status status = name_temporary(&spare, trades->path, "old", error);
    for (int done = 0; status == STATUS_OK && done < count; done++) {
        if (!make_trade(trades[done], spare.chars)) {
            status = fail_to_write(trades[done].path, error);
            while (done > 0 && make_trade(trades[done - 1], spare.chars)) {
                done--;
            }
        }
    }
    text_free(&spare);
    return status;
}
