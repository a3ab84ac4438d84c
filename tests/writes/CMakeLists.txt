add_test(NAME writes COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_writes.py
         $<TARGET_FILE:gram>)
set_tests_properties(writes PROPERTIES SKIP_RETURN_CODE 77)
