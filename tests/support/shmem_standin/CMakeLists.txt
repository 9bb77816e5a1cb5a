# A stand-in for rocSHMEM that needs no GPU. It follows its conventions for building, running and logging.
cmake_minimum_required(VERSION 3.16)
project(shmem_standin C)

option(USE_SDMA "Halve every latency" OFF)
add_library(model STATIC src/model.c)
target_compile_definitions(model PRIVATE USE_SDMA=$<BOOL:${USE_SDMA}>)

add_executable(rocshmem_functional_tests tests/functional_tests/tester.c)
target_link_libraries(rocshmem_functional_tests model)
set_target_properties(rocshmem_functional_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests/functional_tests)
configure_file(scripts/functional_tests/driver.sh tests/functional_tests/rocshmem_functional_driver.sh COPYONLY)
install(TARGETS rocshmem_functional_tests)
