# The cases of paramserv. A device gets few, as its kernels must be compiled.
add_cases(training "" training)
add_cases(training_unoptimized -O0 training)
add_cases(training_opencl "" training/as_systemds.dml training/compression.dml --device opencl)
add_cases(training_sparse "" training)
set_property(TEST cases/training_sparse APPEND PROPERTY ENVIRONMENT GRAM_STORAGE=sparse)

add_example(data_parallel "test accuracy 0\\.9[3-9]" epochs=6)

# Without MPI, the test named `distributed` reports the skip.
if(COMMAND add_job_test)
  add_job_test(training ranks.py gram)
endif()
