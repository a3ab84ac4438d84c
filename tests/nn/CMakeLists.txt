# The cases of stdlib/nn. They use many different fused programs, so they stay off the devices.
add_cases(nn "" nn)
add_cases(nn_unoptimized -O0 nn)
add_cases(nn_sparse "" nn)
set_property(TEST cases/nn_sparse APPEND PROPERTY ENVIRONMENT GRAM_STORAGE=sparse)

# add_example(NAME PATTERN [SETTING...]) runs an example, briefly, and looks for its last result.
function(add_example name pattern)
  add_test(NAME scripts/${name} COMMAND gram scripts/${name}.dml -nvargs seed=1 ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(scripts/${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}"
                                                  FAIL_REGULAR_EXPRESSION "error: |Sanitizer")
endfunction()

add_example(digits "test accuracy (0\\.9[7-9]|1\\.0)")
add_example(mlp "test accuracy (0\\.9|1\\.0)" steps=200)
add_example(resnet "test accuracy (0\\.[89]|1\\.0)" steps=40)
add_example(char_lstm "final loss 2\\." steps=30)
add_example(transformer "test accuracy 0\\.[6-9]" steps=60)
add_example(rbm "before, 0\\.0[0-8][0-9] after")
add_example(recommender "error of the model 0\\.[45]" users=500 items=400)
add_example(pagerank "sum to 1\\.000000, and another step would change them by 0\\.000000" pages=1000)
add_example(pipeline "test accuracy 0\\.7[0-9]+, area under the ROC curve 0\\.8")
# Its data is not in the repository, and it trains the same net as digits.dml.
add_test(NAME scripts/lenet_compiles COMMAND gram --check scripts/lenet.dml
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
