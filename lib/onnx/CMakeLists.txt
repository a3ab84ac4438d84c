# The messages are generated from the system's onnx.proto, and included as "onnx.pb-c.h".
find_program(PROTOC_C protoc-c REQUIRED)
find_library(PROTOBUF_C protobuf-c REQUIRED)
find_path(ONNX_PROTO_FOLDER onnx.proto PATH_SUFFIXES onnx REQUIRED)
set(definition ${ONNX_PROTO_FOLDER}/onnx.proto)
set(messages ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb-c.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definition})
# While configuring, so that the linter finds the header before anything is built.
if(${definition} IS_NEWER_THAN ${messages})
  execute_process(COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${ONNX_PROTO_FOLDER}
                          onnx.proto COMMAND_ERROR_IS_FATAL ANY)
endif()
add_library(gram_onnx_messages STATIC ${messages})
set_target_properties(gram_onnx_messages PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(gram_onnx_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gram_onnx_messages PUBLIC ${PROTOBUF_C})

gram_library(gram_onnx gram_onnx_messages gram_io)
