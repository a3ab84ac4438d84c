#include "lib/base/memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Version 2 spells no limit as "max", and version 1 as a huge number.
static size_t lower_to_file(size_t bytes, const char *path) {
    char line[32];
    FILE *file = fopen(path, "re");
    size_t limit = file && fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
    if (file) {
        fclose(file);
    }
    return limit > 0 && limit < bytes ? limit : bytes;
}

// A container may see its own group at the top of the mount, whatever the group's name.
static size_t lower_to_groups(size_t bytes, const char *root, const char *controller, char *group,
                              const char *file) {
    for (char *end = strchr(group, '\n'); end; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, controller, group, file);
        bytes = lower_to_file(bytes, path);
    }
    return bytes;
}

size_t machine_memory(const char *root) {
    size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    while (groups && fgets(line, sizeof line, groups)) { // number:controllers:group
        char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0) {
            bytes = lower_to_groups(bytes, root, "", group, "memory.max");
        } else if (group && strstr(line, ":memory:")) {
            bytes = lower_to_groups(bytes, root, "/memory", group, "memory.limit_in_bytes");
        }
    }
    if (groups) {
        fclose(groups);
    }
    return bytes;
}
