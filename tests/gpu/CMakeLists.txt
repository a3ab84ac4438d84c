# Tests keep their kernels in the build folder. PoCL would compile each twice, the second time for
# its group size. It leaks at exit, and LeakSanitizer crashes if it follows its thread-local storage.
set(GRAM_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "For compiled kernels; builds may share it")
set(GPU_TEST_ENVIRONMENT XDG_CACHE_HOME=${GRAM_TEST_CACHE} POCL_WORK_GROUP_SPECIALIZATION=0
    ASAN_OPTIONS=intercept_tls_get_addr=0
    LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/foreign_leaks.txt:print_suppressions=0)
set(GPU_TEST_ENVIRONMENT ${GPU_TEST_ENVIRONMENT} PARENT_SCOPE)

add_library(gpu_rig STATIC rig.c)
target_link_libraries(gpu_rig PUBLIC gram_gpu test_support)

# add_gpu_program(NAME [SOURCE...]) builds NAME.c, and the modules that it may open.
function(add_gpu_program name)
  add_executable(${name} ${name}.c ${ARGN})
  target_link_libraries(${name} gpu_rig)
  foreach(module gram_cuda gram_opencl)
    if(TARGET ${module})
      add_dependencies(${name} ${module})
    endif()
  endforeach()
endfunction()

function(add_gpu_test name)
  add_test(NAME gpu/${name} COMMAND ${ARGN})
  set_tests_properties(gpu/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
                                              ENVIRONMENT "${GPU_TEST_ENVIRONMENT}")
endfunction()

add_gpu_program(test_cases cases_algebra.c cases_cells.c cases_layout.c cases_networks.c stand_ins.c)
foreach(backend cuda opencl stand-ins)
  add_gpu_test(cases/${backend} test_cases ${backend})
endforeach()

foreach(topic memory disk_cache placer)
  add_gpu_program(test_${topic})
  add_gpu_test(${topic}/cuda test_${topic} cuda)
  add_gpu_test(${topic}/opencl test_${topic} opencl)
endforeach()

add_gpu_program(test_replay ${PROJECT_SOURCE_DIR}/lib/gpu/cuda/replay.c)
add_gpu_test(replay test_replay)

foreach(topic ledger nvrtc)
  add_gpu_program(test_${topic})
  add_gpu_test(${topic} test_${topic})
endforeach()

foreach(backend cuda opencl)
  foreach(topic steady_state rows)
    add_gpu_test(${topic}/${backend} Python3::Interpreter -B
                 ${CMAKE_CURRENT_SOURCE_DIR}/${topic}.py $<TARGET_FILE:gram> ${backend})
  endforeach()
endforeach()
