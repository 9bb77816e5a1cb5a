cmake_minimum_required(VERSION 3.16)
project(orders CXX)

include_directories(include)
add_executable(orders src/main.cpp)
target_compile_features(orders PRIVATE cxx_std_17)
