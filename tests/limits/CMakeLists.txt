# add_limits_program(NAME) builds NAME.c, which uses libgram and may open any of its modules.
function(add_limits_program name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} libgram ${CMOCKA})
  target_compile_definitions(${name} PRIVATE ROOT="${PROJECT_SOURCE_DIR}")
  add_dependencies(${name} gram)
endfunction()

add_limits_program(test_allocation)
foreach(function memory_allocate memory_allocate_zeroed memory_resize memory_free buffer_allocate
        buffer_allocate_zeroed buffer_free arena_allocate pool_take pool_give)
  target_link_options(test_allocation PRIVATE LINKER:--wrap=${function})
endforeach()
file(GLOB scripts CONFIGURE_DEPENDS allocation/*.dml)
add_test(NAME limits/allocation/cpu COMMAND test_allocation cpu ${scripts})
foreach(device opencl cuda)
  add_test(NAME limits/allocation/${device} COMMAND test_allocation ${device}
           ${CMAKE_CURRENT_SOURCE_DIR}/allocation/device.dml)
  set_tests_properties(limits/allocation/${device} PROPERTIES SKIP_RETURN_CODE 77
                                                              ENVIRONMENT "${GPU_TEST_ENVIRONMENT}")
endforeach()

foreach(topic arguments machine)
  add_limits_program(test_${topic})
  add_test(NAME limits/${topic} COMMAND test_${topic})
endforeach()

foreach(topic refusals growth)
  add_test(NAME limits/${topic} COMMAND Python3::Interpreter -B
           ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(limits/${topic} PROPERTIES
                       ENVIRONMENT "GRAM=$<TARGET_FILE:gram>;GRAM_SANITIZE=${GRAM_SANITIZE}")
endforeach()
