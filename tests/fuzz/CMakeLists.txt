if(NOT GRAM_FUZZES)
  add_test(NAME fuzz COMMAND sh -c "echo 'libFuzzer needs Clang and GRAM_SANITIZE'; exit 77")
  set_tests_properties(fuzz PROPERTIES SKIP_RETURN_CODE 77)
  add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL targets.c) # for clang-tidy
  return()
endif()

add_executable(fuzz_targets targets.c)
target_link_libraries(fuzz_targets libgram)
target_link_options(fuzz_targets PRIVATE -fsanitize=fuzzer)
add_test(NAME fuzz COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.py
         $<TARGET_FILE:fuzz_targets>)
