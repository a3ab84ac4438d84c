// The OpenCL 1.2 back end, with CLBlast for dense products.
#define CL_TARGET_OPENCL_VERSION 120
#include "lib/gpu/backend.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"

#include <clblast_c.h>
#include <stdio.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

// A program or a kernel, to release when the device closes.
typedef struct Owned {
    struct Owned *next;
    cl_program program;
    cl_kernel kernel;
} Owned;

struct Context {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue, uploads;
    Lender lender;
    const char *options;
    Owned *owned;
};

// Helpers must be inlined: PoCL lets all groups share the SHARED array of one that is not.
static const char dialect[] =
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#define KERNEL __kernel __attribute__((reqd_work_group_size(256, 1, 1)))\n"
    "#define FUNCTION static inline __attribute__((always_inline))\n"
    "#define GLOBAL __global\n"
    "#define LOCAL __local\n"
    "#define SHARED __local\n"
    "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define THREAD ((int)get_local_id(0))\n"
    "#define GROUP ((Long)get_group_id(0))\n"
    "#define GROUPS ((Long)get_num_groups(0))\n"
    "typedef long Long;\n"
    "typedef ulong ULong;\n";
_Static_assert(GROUP_SIZE == 256, "the dialect names the size of a group");

static Status check(cl_int code, const char *action, Error *error) {
    return code == CL_SUCCESS ? STATUS_OK : FAIL(error, "OpenCL cannot %s: error %d", action, code);
}

// Devices are numbered across all platforms.
static Status find_device(int index, cl_device_id *device, Error *error) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_device_id devices[MAX_DEVICES];
    cl_uint platform_count = 0;
    int count = 0;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (int i = 0; i < min_int(platform_count, MAX_PLATFORMS) && count < MAX_DEVICES; i++) {
        cl_uint found = 0;
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_DEVICES - count, devices + count,
                       &found);
        count = (int)min_int(count + found, MAX_DEVICES);
    }
    if (index >= count) {
        return index > 0 ? STATUS_DECLINED : FAIL(error, "no OpenCL driver has a device");
    }
    *device = devices[index];
    return STATUS_OK;
}

#define QUERY(device, name, result) clGetDeviceInfo(device, name, sizeof(result), &(result), NULL)

static Status probe(int index, DeviceInfo *info, Error *error) {
    cl_device_id device = NULL;
    TRY(find_device(index, &device, error));
    char name[512] = "";
    char version[512] = "";
    cl_device_type type = 0;
    cl_uint processors = 0;
    cl_ulong memory = 0;
    cl_ulong largest = 0;
    cl_device_fp_config float64 = 0;
    size_t group_size = 0;
    QUERY(device, CL_DEVICE_NAME, name);
    QUERY(device, CL_DRIVER_VERSION, version);
    QUERY(device, CL_DEVICE_TYPE, type);
    QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, processors);
    QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
    QUERY(device, CL_DEVICE_DOUBLE_FP_CONFIG, float64);
    QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, group_size);
    // Drivers allocate lazily, and fail only when a kernel runs: so leave them some room.
    *info = (DeviceInfo){.lack = !float64                  ? "float64"
                                 : group_size < GROUP_SIZE ? "groups of 256 threads"
                                                           : NULL,
                         .is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0,
                         .processors = (int)processors,
                         .memory = memory - memory / 8,
                         .largest_buffer = min_int(largest, memory - memory / 8)};
    snprintf(info->name, sizeof info->name, "%.127s", name);
    snprintf(info->target, sizeof info->target, "%.191s", name);
    snprintf(info->compiler, sizeof info->compiler, "%.63s", version);
    return STATUS_OK;
}

static void close_device(Context *context) {
    if (context->queue) {
        clFinish(context->queue);
        clReleaseCommandQueue(context->queue);
    }
    if (context->uploads) {
        clReleaseCommandQueue(context->uploads);
    }
    while (context->owned) {
        Owned *owned = context->owned;
        context->owned = owned->next;
        (void)(owned->kernel ? clReleaseKernel(owned->kernel) : clReleaseProgram(owned->program));
        memory_free(owned);
    }
    if (context->context) {
        clReleaseContext(context->context);
    }
    memory_free(context);
}

static Status connect_device(Context *context, int index, Error *error) {
    TRY(find_device(index, &context->device, error));
    cl_device_fp_config float32 = 0;
    QUERY(context->device, CL_DEVICE_SINGLE_FP_CONFIG, float32);
    context->options = float32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                           ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                           : "-w";
    cl_int code = 0;
    context->context = clCreateContext(NULL, 1, &context->device, NULL, NULL, &code);
    TRY(check(code, "open the device", error));
    context->queue = clCreateCommandQueue(context->context, context->device, 0, &code);
    TRY(check(code, "make a queue", error));
    context->uploads = clCreateCommandQueue(context->context, context->device, 0, &code);
    return check(code, "make a queue", error);
}

static Status open_device(int index, DeviceInfo *info, Lender lender, Context **context,
                          Error *error) {
    (void)info;
    *context = memory_allocate_zeroed(1, sizeof(Context));
    if (!*context) {
        return FAIL_MEMORY(error);
    }
    (*context)->lender = lender;
    Status status = connect_device(*context, index, error);
    if (status != STATUS_OK) {
        close_device(*context);
    }
    return status;
}

static Buffer *allocate(Context *context, size_t bytes) {
    return (Buffer *)clCreateBuffer(context->context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

static void free_buffer(Context *context, Buffer *buffer) {
    clFinish(context->queue); // so that the memory is really back
    clReleaseMemObject((cl_mem)buffer);
}

// The host waits for the transfer, but on its own queue it need not wait for the kernels too.
static Status upload(Context *context, Buffer *to, const void *host, size_t bytes, bool is_idle,
                     Error *error) {
    cl_command_queue queue = is_idle ? context->uploads : context->queue;
    clFlush(context->queue);
    TRY(check(clEnqueueWriteBuffer(queue, (cl_mem)to, CL_TRUE, 0, bytes, host, 0, NULL, NULL),
              "upload", error));
    return is_idle ? check(clFinish(queue), "upload", error) : STATUS_OK;
}

static Status download(Context *context, void *host, Buffer *from, size_t offset, size_t bytes,
                       Error *error) {
    return check(clEnqueueReadBuffer(context->queue, (cl_mem)from, CL_TRUE, offset, bytes, host, 0,
                                     NULL, NULL),
                 "download", error);
}

static Status copy(Context *context, Buffer *to, size_t to_offset, Buffer *from, size_t from_offset,
                   size_t bytes, Error *error) {
    return check(clEnqueueCopyBuffer(context->queue, (cl_mem)from, (cl_mem)to, from_offset,
                                     to_offset, bytes, 0, NULL, NULL),
                 "copy", error);
}

static Status build(Context *context, cl_program program, Error *error) {
    if (clBuildProgram(program, 1, &context->device, context->options, NULL, NULL) == CL_SUCCESS) {
        return STATUS_OK;
    }
    size_t size = 0; // a buffer that is too short would get none of the log
    clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_allocate_zeroed(size + 1, 1);
    if (!log) {
        return FAIL_MEMORY(error);
    }
    clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    error_set(error, "OpenCL cannot build a kernel: %s", log);
    memory_free(log);
    return STATUS_FAILED;
}

static Status extract(cl_program program, Binary *binary, Error *error) {
    TRY(check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof binary->size, &binary->size,
                               NULL),
              "measure a binary", error));
    binary->bytes = memory_allocate(binary->size, 1);
    if (!binary->bytes) {
        return FAIL_MEMORY(error);
    }
    cl_int code =
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary->bytes, &binary->bytes, NULL);
    if (code != CL_SUCCESS) {
        memory_free(binary->bytes);
    }
    return check(code, "give a binary", error);
}

static Status compile(Context *context, const char *target, const char *source, Binary *binary,
                      Error *error) {
    (void)target;
    cl_int code = 0;
    cl_program program = clCreateProgramWithSource(context->context, 1, &source, NULL, &code);
    TRY(check(code, "take a kernel's source", error));
    Status status = build(context, program, error);
    status = status == STATUS_OK ? extract(program, binary, error) : status;
    clReleaseProgram(program);
    return status;
}

static Status own(Context *context, Owned handle, Error *error) {
    Owned *owned = memory_allocate(1, sizeof *owned);
    if (!owned) {
        return FAIL_MEMORY(error);
    }
    *owned = handle;
    owned->next = context->owned;
    context->owned = owned;
    return STATUS_OK;
}

static Status load(Context *context, Binary binary, Program **program, Error *error) {
    cl_int code = 0;
    const unsigned char *bytes = binary.bytes;
    cl_program loaded = clCreateProgramWithBinary(context->context, 1, &context->device,
                                                  &binary.size, &bytes, NULL, &code);
    TRY(check(code, "load a binary", error));
    if (build(context, loaded, error) != STATUS_OK ||
        own(context, (Owned){.program = loaded}, error) != STATUS_OK) {
        clReleaseProgram(loaded);
        return STATUS_FAILED;
    }
    *program = (Program *)loaded;
    return STATUS_OK;
}

static Status find(Context *context, Program *program, const char *name, Kernel **kernel,
                   Error *error) {
    cl_int code = 0;
    cl_kernel found = clCreateKernel((cl_program)program, name, &code);
    TRY(check(code, "find a kernel", error));
    if (own(context, (Owned){.kernel = found}, error) != STATUS_OK) {
        clReleaseKernel(found);
        return STATUS_FAILED;
    }
    *kernel = (Kernel *)found;
    return STATUS_OK;
}

static Status launch(Context *context, Kernel *kernel, int64_t groups, const Argument *arguments,
                     int count, Error *error) {
    for (int i = 0; i < count; i++) {
        TRY(check(clSetKernelArg((cl_kernel)kernel, i, sizeof(Argument), &arguments[i]),
                  "pass an argument", error));
    }
    size_t group_size = GROUP_SIZE;
    size_t threads = groups * group_size;
    return check(clEnqueueNDRangeKernel(context->queue, (cl_kernel)kernel, 1, NULL, &threads,
                                        &group_size, 0, NULL, NULL),
                 "launch a kernel", error);
}

static Status finish(Context *context, Error *error) {
    return check(clFinish(context->queue), "finish its work", error);
}

// CLBlast counts cells in 32 bits.
static bool is_within_reach(Dense x) {
    return x.offset + shape_cells(x.shape) <= INT32_MAX;
}

static Status gemm(Context *context, Precision precision, Dense a, Dense b,
                   const bool transposed[2], Dense c, Error *error) {
    if (!is_within_reach(a) || !is_within_reach(b) || !is_within_reach(c)) {
        return STATUS_DECLINED;
    }
    bool is_double = precision == PRECISION_DOUBLE;
    CLBlastTranspose left = transposed[0] ? CLBlastTransposeYes : CLBlastTransposeNo;
    CLBlastTranspose right = transposed[1] ? CLBlastTransposeYes : CLBlastTransposeNo;
    int64_t inner = transposed[0] ? a.shape.rows : a.shape.cols;
    size_t bytes = 0;
    CLBlastStatusCode code = (is_double ? CLBlastDGemmTempBufferSize : CLBlastSGemmTempBufferSize)(
        CLBlastLayoutRowMajor, left, right, c.shape.rows, c.shape.cols, inner, a.offset,
        a.shape.cols, b.offset, b.shape.cols, c.offset, c.shape.cols, &context->queue, &bytes);
    TRY(check(code, "plan a product", error));
    if (bytes / precision_size(precision) > INT32_MAX) { // it holds padded copies of all three
        return STATUS_DECLINED;
    }
    cl_mem scratch = bytes ? (cl_mem)context->lender.borrow(context->lender.owner, bytes) : NULL;
    if (bytes && !scratch) {
        return STATUS_DECLINED;
    }
#define MULTIPLY(function)                                                                       \
    function(CLBlastLayoutRowMajor, left, right, c.shape.rows, c.shape.cols, inner, 1,           \
             (cl_mem)a.buffer, a.offset, a.shape.cols, (cl_mem)b.buffer, b.offset, b.shape.cols, \
             0, (cl_mem)c.buffer, c.offset, c.shape.cols, &context->queue, NULL, scratch)
    return check(is_double ? MULTIPLY(CLBlastDgemmWithTempBuffer)
                           : MULTIPLY(CLBlastSgemmWithTempBuffer),
                 "multiply", error);
}

const Backend gram_backend = {
    .dialect = dialect,
    .probe = probe,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_buffer,
    .upload = upload,
    .download = download,
    .copy = copy,
    .compile = compile,
    .load = load,
    .find = find,
    .launch = launch,
    .finish = finish,
    .libraries = {.gemm = gemm},
};
