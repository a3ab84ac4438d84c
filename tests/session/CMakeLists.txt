add_executable(test_embedding test_embedding.c)
target_link_libraries(test_embedding libgram ${CMOCKA})
target_compile_definitions(test_embedding PRIVATE STDLIB="${PROJECT_SOURCE_DIR}/stdlib")
add_test(NAME session/embedding COMMAND test_embedding)

add_test(NAME session/repl COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/repl.py
         $<TARGET_FILE:gram>)

add_executable(test_locale test_locale.c)
target_link_libraries(test_locale libgram ${CMOCKA})
add_test(NAME session/locale COMMAND sh -c
         "localedef -i tr_TR -f ISO-8859-9 ./tr_TR.ISO-8859-9; LOCPATH=$PWD exec \"$0\""
         $<TARGET_FILE:test_locale>)
set_tests_properties(session/locale PROPERTIES SKIP_RETURN_CODE 77)
