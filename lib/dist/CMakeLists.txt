gram_library(gram_dist gram_deferred gram_gpu gram_io gram_table)

# A module, because Gram must run where MPI is absent, and loading it would slow every start.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(gram_mpi MODULE mpi/transport.c)
  target_link_libraries(gram_mpi PRIVATE gram_base MPI::MPI_C)
  target_link_options(gram_mpi PRIVATE LINKER:--exclude-libs,ALL)
else()
  message(STATUS "Distributed runs are left out: they need MPI")
endif()
