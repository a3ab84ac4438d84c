# `make test` builds python_environment first. Without it these tests are skipped.
set(environment ${PROJECT_BINARY_DIR}/python-environment)
set(GRAM_TEST_PYTHON ${environment}/bin/python CACHE FILEPATH
    "A Python that has tests/requirements.txt installed")
add_custom_target(python_environment)

if(GRAM_TEST_PYTHON STREQUAL ${environment}/bin/python)
  set(requirements ${PROJECT_SOURCE_DIR}/tests/requirements.txt)
  add_custom_command(OUTPUT ${environment}/ready DEPENDS ${requirements} VERBATIM
    COMMAND Python3::Interpreter -m venv ${environment}
    COMMAND ${GRAM_TEST_PYTHON} -m pip install --quiet --disable-pip-version-check
            --requirement ${requirements}
    COMMAND ${CMAKE_COMMAND} -E touch ${environment}/ready
    COMMENT "Installing the tests' Python packages in ${environment}")
  target_sources(python_environment PRIVATE ${environment}/ready)
endif()

# add_python_test(NAME ARGUMENT...) runs that Python with the built package on its path.
function(add_python_test name)
  add_test(NAME ${name} COMMAND sh -c "[ $0 = 1 -a -x \"$1\" ] && exec \"$@\" || exit 77"
           $<TARGET_EXISTS:gram_python> ${GRAM_TEST_PYTHON} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                                          ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endfunction()

add_python_test(python/package ${CMAKE_CURRENT_SOURCE_DIR}/test_package.py)
add_python_test(python/kernel ${CMAKE_CURRENT_SOURCE_DIR}/test_kernel.py)
