add_executable(test_embedding test_embedding.c)
target_link_libraries(test_embedding libgram ${CMOCKA})
target_compile_definitions(test_embedding PRIVATE STDLIB="${PROJECT_SOURCE_DIR}/stdlib")
add_test(NAME session/embedding COMMAND test_embedding)

add_test(NAME session/repl COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/repl.py
         $<TARGET_FILE:gram>)
