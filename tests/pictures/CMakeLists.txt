add_test(NAME pictures COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_pictures.py
         $<TARGET_FILE:gram>)
set_tests_properties(pictures PROPERTIES ENVIRONMENT "${GPU_TEST_ENVIRONMENT}")
