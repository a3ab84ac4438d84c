// Runs a loop's turns on workers, in chunks. Each worker has registers of its own, in which it sees
// what the loop reads. What the loop writes comes back as its role requires.
#include "interp/parallel/crew.h"
#include "interp/parallel/loop.h"
#include "interp/parallel/results.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"

// Each chunk's share of a matrix sum costs two further passes over it.
enum { MOST_CHUNKS_OF_MATRIX_SUMS = 64 };

// One variable that the loop writes. Its register stays as it is until the workers have finished.
typedef struct Result {
    LoopVariable variable; // ROLE_DIVIDED only if its cells can be lent
    Value stand_in;        // ROLE_SCATTERED
    Value merged;          // that, and ROLE_REDUCED
} Result;

// What a chunk left in a private variable, if no later one on the same worker has set it.
typedef struct Latest {
    Value value;
    int64_t chunk;
} Latest;

typedef struct Spread {
    const ActiveLoop *loop;
    int64_t turns, chunks;
    int count; // of results
    Result *results;
    Value **frames;    // by seat; made on first need
    Latest *latest;    // by seat and result
    Value *partials;   // by chunk and result
    Journal *journals; // by chunk
    bool is_streamed;
} Spread;

static Value *home_of(const Spread *spread, const Result *result) {
    return &spread->loop->registers[result->variable.home];
}

// Declines if the value does not suit the role that the compiler found.
static Status prepare_result(Spread *spread, Result *result) {
    const LoopPlan *plan = spread->loop->plan;
    Error *error = &spread->loop->vm->error;
    Value *value = home_of(spread, result);
    LoopRole *role = &result->variable.role;
    if (*role == ROLE_PRIVATE) {
        return STATUS_OK;
    }
    if (*role == ROLE_REDUCED) {
        TRY(settle_value(value, error));
        if (value->type == TYPE_MATRIX) {
            spread->chunks = min_int(spread->chunks, MOST_CHUNKS_OF_MATRIX_SUMS);
            spread->is_streamed = true;
        }
        return is_reducible(*value) ? STATUS_OK : STATUS_DECLINED;
    }
    Status status = *role == ROLE_DIVIDED ? own_cells(value, error) : STATUS_DECLINED;
    if (status != STATUS_DECLINED) {
        return status;
    }
    // A faulty assignment in a journal comes to light after the lines that were printed after it.
    // And a journal costs more than a turn of a few scalar instructions.
    if (result->variable.is_read || !(1 << value->type & MAY_BE_DATA) || plan->is_light ||
        (plan->effects.prints && !plan->is_parfor)) {
        return STATUS_DECLINED;
    }
    TRY(settle_value(value, error));
    *role = ROLE_SCATTERED;
    spread->is_streamed = true;
    return new_stand_in(*value, &result->stand_in, error);
}

static Status prepare(Spread *spread) {
    const ActiveLoop *loop = spread->loop;
    if (loop->vm->worker) { // its deferred work may have yet to read a loan
        TRY(context_finish(&loop->vm->context, &loop->vm->error));
    }
    for (int i = 0; i < loop->plan->inputs.count; i++) {
        TRY(settle_value(&loop->registers[loop->plan->inputs.items[i]], &loop->vm->error));
    }
    for (int i = 0; i < spread->count; i++) {
        spread->results[i].variable = loop->plan->variables.items[i];
        TRY(prepare_result(spread, &spread->results[i]));
    }
    return STATUS_OK;
}

static Status open_frame(const Spread *spread, Vm *worker, Value **frame) {
    const ActiveLoop *loop = spread->loop;
    TRY(share_registers(loop->code, loop->registers, loop->plan->inputs, frame, &worker->error));
    for (const Result *result = spread->results; result < spread->results + spread->count;
         result++) {
        Value *value = &(*frame)[result->variable.home];
        if (result->variable.role == ROLE_DIVIDED) {
            TRY(lend_cells(*home_of(spread, result), value, &worker->error));
        } else if (result->variable.role == ROLE_SCATTERED) {
            *value = value_retain(result->stand_in);
        }
    }
    return STATUS_OK;
}

// A sum starts from zero; a minimum or maximum may as well start from what it was.
Status start_partial(Vm *worker, CellFunction reduction, Value whole, Value *partial) {
    if (reduction != CELL_ADD) {
        *partial = value_retain(whole);
    } else if (whole.type != TYPE_MATRIX) {
        *partial = whole.type == TYPE_INT ? int_value(0) : double_value(-0.0);
    } else {
        Matrix *zeros = NULL;
        Operation fill = {OPERATION_FILL, .outputs = &zeros, .shape = whole.matrix->shape};
        TRY(context_run(&worker->context, &fill, &worker->error));
        *partial = matrix_value(zeros);
    }
    return STATUS_OK;
}

static void collect(Spread *spread, int64_t chunk, int seat) {
    for (int i = 0; i < spread->count; i++) {
        LoopVariable variable = spread->results[i].variable;
        Value *value = &spread->frames[seat][variable.home];
        Latest *latest = &spread->latest[seat * spread->count + i];
        if (variable.role == ROLE_REDUCED) {
            spread->partials[chunk * spread->count + i] = value_take(value);
        } else if (variable.role == ROLE_PRIVATE && value->type != TYPE_NONE &&
                   chunk >= latest->chunk) {
            value_put(&latest->value, value_take(value));
            latest->chunk = chunk;
        } else if (variable.role == ROLE_PRIVATE) {
            value_release(value_take(value));
        }
    }
}

static int64_t first_turn(const Spread *spread, int64_t chunk) {
    return (int64_t)((__int128)spread->turns * chunk / spread->chunks);
}

static Status run_turns(Spread *spread, int64_t chunk, Vm *worker, int seat) {
    if (!spread->frames[seat]) {
        TRY(open_frame(spread, worker, &spread->frames[seat]));
    }
    ActiveLoop loop = *spread->loop;
    loop.vm = worker;
    loop.registers = spread->frames[seat];
    for (const Result *result = spread->results; result < spread->results + spread->count;
         result++) {
        if (result->variable.role == ROLE_REDUCED) {
            TRY(start_partial(worker, result->variable.reduction, *home_of(spread, result),
                              &loop.registers[result->variable.home]));
        }
    }
    int64_t first = first_turn(spread, chunk);
    *loop_state(&loop, LOOP_COUNTER) = *loop_state(spread->loop, LOOP_COUNTER);
    loop_state(&loop, LOOP_TURNS_LEFT)->integer = spread->turns;
    loop_skip_turns(&loop, first);
    worker->worker->journal = &spread->journals[chunk];
    spread->journals[chunk].counter = loop_state(&loop, LOOP_COUNTER);
    TRY(loop_run_turns(&loop, first_turn(spread, chunk + 1) - first));
    collect(spread, chunk, seat);
    return STATUS_OK;
}

static Status run_chunk(void *context, int64_t chunk, Vm *worker, int seat) {
    Spread *spread = context;
    Status status = run_turns(spread, chunk, worker, seat);
    if (status != STATUS_OK) { // the worker may yet be given an earlier chunk
        registers_free(spread->loop->code, spread->frames[seat]);
        spread->frames[seat] = NULL;
    }
    if (context_finish(&worker->context, &worker->error) != STATUS_OK) {
        journal_free(&spread->journals[chunk]);
        return STATUS_FAILED;
    }
    return status;
}

static Status replay(Spread *spread, Vm *vm, Journal *journal) {
    for (int64_t i = 0; i < journal->count; i++) {
        JournalEntry *entry = &journal->entries[i];
        Result *result = spread->results;
        while (result->stand_in.matrix != entry->arguments[INDEXED].matrix) {
            result++;
        }
        if (journal_replay(vm, entry, &result->merged) != STATUS_OK) {
            return loop_fail_in_turn(vm, spread->loop->plan, entry->counter);
        }
    }
    journal_free(journal);
    return STATUS_OK;
}

Status merge_partial(Vm *vm, const LoopPlan *plan, CellFunction reduction, Value *merged,
                     Value *partial) {
    if (partial->type == TYPE_STRING) { // it has begun with a zero that the loop never had
        return vm_fail_at(
            vm, plan->site,
            "text was added to a sum in this parallel loop; start it as a string, or use -O0");
    }
    Value operands[] = {value_take(merged), value_take(partial)};
    Instruction instruction = {OP_APPLY + (int)reduction, .site = plan->site};
    const void *origin = vm->context.origin;
    vm->context.origin = &instruction;
    Status status = run_apply(&(Call){vm, &instruction, operands, 2, merged, &vm->error});
    value_release(operands[0]);
    value_release(operands[1]);
    if (status == STATUS_OK && merged->type == TYPE_MATRIX) {
        status = matrix_to_host(merged->matrix, &vm->error);
    }
    vm->context.origin = origin;
    return status == STATUS_OK ? status : vm_fail_at(vm, plan->site, vm->error.message);
}

static Status merge_chunk(void *context, int64_t chunk, Vm *vm) {
    Spread *spread = context;
    TRY(replay(spread, vm, &spread->journals[chunk]));
    for (int i = 0; i < spread->count; i++) {
        Value *partial = &spread->partials[chunk * spread->count + i];
        if (partial->type != TYPE_NONE) {
            Result *result = &spread->results[i];
            TRY(merge_partial(vm, spread->loop->plan, result->variable.reduction, &result->merged,
                              partial));
        }
    }
    return STATUS_OK;
}

static void store_results(Spread *spread, int seats) {
    for (int i = 0; i < spread->count; i++) {
        Result *result = &spread->results[i];
        Latest *last = NULL;
        for (int seat = 0; seat < seats; seat++) {
            Latest *latest = &spread->latest[seat * spread->count + i];
            if (latest->value.type != TYPE_NONE && (!last || latest->chunk > last->chunk)) {
                last = latest;
            }
        }
        Value *value = last ? &last->value : &result->merged;
        if (value->type != TYPE_NONE) {
            value_put(home_of(spread, result), value_take(value));
        }
    }
}

static Status run_chunks(Spread *spread) {
    const ActiveLoop *loop = spread->loop;
    for (Result *result = spread->results; result < spread->results + spread->count; result++) {
        if (result->variable.role == ROLE_REDUCED) {
            result->merged = value_retain(*home_of(spread, result));
        } else if (result->variable.role == ROLE_SCATTERED) {
            result->merged = value_take(home_of(spread, result));
        }
    }
    Status status = crew_run(
        loop->vm, &(Job){spread->chunks, spread->is_streamed, run_chunk, merge_chunk, spread});
    store_results(spread, crew_seats(spread->chunks));
    vm_explain_at(loop->vm, "parallel loop on the cpu", loop->plan->site);
    return status;
}

static void release_all(Spread *spread, int64_t chunks, int seats) {
    for (int seat = 0; seat < seats; seat++) {
        registers_free(spread->loop->code, spread->frames[seat]);
    }
    for (int i = 0; i < seats * spread->count; i++) {
        value_release(spread->latest[i].value);
    }
    for (int64_t i = 0; i < chunks * spread->count; i++) {
        value_release(spread->partials[i]);
    }
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        journal_free(&spread->journals[chunk]);
    }
    for (int i = 0; i < spread->count; i++) {
        value_release(spread->results[i].stand_in);
    }
}

Status loop_spread(const ActiveLoop *loop, int64_t chunks) {
    const LoopPlan *plan = loop->plan;
    int64_t turns = loop_state(loop, LOOP_TURNS_LEFT)->integer;
    chunks = min_int(chunks, turns);
    int count = plan->variables.count;
    int seats = crew_seats(chunks);
    Spread spread = {loop,
                     turns,
                     chunks,
                     count,
                     memory_allocate_zeroed(count, sizeof(Result)),
                     memory_allocate_zeroed(seats, sizeof(Value *)),
                     memory_allocate_zeroed((size_t)seats * count, sizeof(Latest)),
                     memory_allocate_zeroed(chunks * count, sizeof(Value)),
                     memory_allocate_zeroed(chunks, sizeof(Journal)),
                     .is_streamed = chunks == turns || plan->effects.prints || plan->effects.other};
    Status status = STATUS_OK;
    if (spread.results && spread.frames && spread.latest && spread.partials && spread.journals) {
        status = prepare(&spread);
        status = status == STATUS_OK ? run_chunks(&spread) : status;
        release_all(&spread, chunks, seats);
    } else {
        status = FAIL_MEMORY(&loop->vm->error);
    }
    memory_free(spread.results);
    memory_free(spread.frames);
    memory_free(spread.latest);
    memory_free(spread.partials);
    memory_free(spread.journals);
    return status;
}
