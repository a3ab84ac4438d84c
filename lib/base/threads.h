// The process's one thread pool. Its workers start on first need.
#ifndef GRAM_BASE_THREADS_H
#define GRAM_BASE_THREADS_H

#include <stdint.h>

enum { MAX_THREADS = 256 };

// `worker` is below parallel_width(), and no two tasks of one call share it at the same time.
typedef void Task(void *context, int64_t index, int worker);

// Runs tasks 0 to count - 1 and waits for them. Each worker starts on its own contiguous share,
// which keeps data in that core's cache from call to call, and then helps the others. A single
// task, or a call from inside a task, runs on the calling thread.
//
// Cut a reduction into tasks by its size alone, so that rounding does not follow the thread count.
void parallel_for(int64_t count, Task *task, void *context);

// The same for long tasks, no more than there are workers, that call parallel_for themselves.
// Threads that have no task, or have finished theirs, help with those calls.
void parallel_teams(int64_t count, Task *task, void *context);

// How many workers a parallel_for from this thread can use: 1 inside a task that has no team.
int parallel_width(void);

// For the whole process. 0, the default, means every processor that it may run on.
void threads_set_count(int count);
int threads_count(void);

#endif
