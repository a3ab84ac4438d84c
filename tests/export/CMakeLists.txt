add_cases(export_refusals "" export/refusals)
add_python_test(export/models ${CMAKE_CURRENT_SOURCE_DIR}/test_models.py $<TARGET_FILE:gram>)
