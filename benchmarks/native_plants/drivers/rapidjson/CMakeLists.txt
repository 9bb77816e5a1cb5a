cmake_minimum_required(VERSION 3.16)
project(mapstats CXX)

include_directories(include)
find_package(Threads REQUIRED)
add_executable(mapstats src/main.cpp)
target_compile_features(mapstats PRIVATE cxx_std_17)
target_link_libraries(mapstats PRIVATE Threads::Threads)
