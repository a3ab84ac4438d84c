#include "lib/gpu/disk_cache.h"

#include "lib/base/hash.h"
#include "lib/base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// An entry is this header, the key and the value. Its name is the hash of the key.
typedef struct Header {
    uint64_t key_size, value_size, value_hash;
} Header;

static bool extend(char path[PATH_MAX], const char *part) {
    size_t length = strlen(path);
    return snprintf(path + length, PATH_MAX - length, "%s", part) < (int)(PATH_MAX - length);
}

static bool enter_folder(char path[PATH_MAX], const char *part) {
    return extend(path, part) && (mkdir(path, 0700) == 0 || access(path, X_OK) == 0);
}

static bool is_private(const char *folder) {
    struct stat status;
    return stat(folder, &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool find_folder(char path[PATH_MAX]) {
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    path[0] = '\0';
    bool has_base = caches && caches[0] == '/' // the working folder may be a stranger's
                        ? enter_folder(path, caches)
                        : home && extend(path, home) && enter_folder(path, "/.cache");
    return has_base && enter_folder(path, "/gram") && is_private(path);
}

static bool find_path(const char *key, char path[PATH_MAX]) {
    char name[32];
    snprintf(name, sizeof name, "/%016" PRIx64, hash_more(0, key, strlen(key)));
    return find_folder(path) && extend(path, name);
}

bool disk_cache_is_writable(void) {
    char path[PATH_MAX];
    return find_folder(path) && access(path, W_OK) == 0;
}

static bool read_entry(FILE *file, const char *key, Binary *value) {
    Header header;
    struct stat status;
    size_t key_size = strlen(key);
    if (fread(&header, sizeof header, 1, file) != 1 || fstat(fileno(file), &status) != 0 ||
        header.key_size != key_size || header.value_size > (uint64_t)status.st_size) {
        return false;
    }
    size_t size = key_size + header.value_size;
    char *bytes = memory_allocate(size, 1);
    if (!bytes || fread(bytes, 1, size, file) != size || memcmp(bytes, key, key_size) != 0 ||
        hash_more(0, bytes + key_size, header.value_size) != header.value_hash) {
        memory_free(bytes);
        return false;
    }
    *value = (Binary){memmove(bytes, bytes + key_size, header.value_size), header.value_size};
    return true;
}

bool disk_cache_read(const char *key, Binary *value) {
    char path[PATH_MAX];
    FILE *file = find_path(key, path) ? fopen(path, "rbe") : NULL;
    if (!file) {
        return false;
    }
    bool is_sound = read_entry(file, key, value);
    fclose(file);
    return is_sound;
}

static bool write_all(int file, const void *bytes, size_t size) {
    return write(file, bytes, size) == (ssize_t)size;
}

void disk_cache_write(const char *key, Binary value) {
    char path[PATH_MAX];
    char draft[PATH_MAX] = "";
    bool is_named = find_path(key, path) && extend(draft, path) && extend(draft, ".XXXXXX");
    int file = is_named ? mkstemp(draft) : -1;
    if (file < 0) {
        return;
    }
    Header header = {strlen(key), value.size, hash_more(0, value.bytes, value.size)};
    bool is_written = write_all(file, &header, sizeof header) &&
                      write_all(file, key, header.key_size) &&
                      write_all(file, value.bytes, value.size);
    if (close(file) != 0 || !is_written || rename(draft, path) != 0) {
        unlink(draft);
    }
}
