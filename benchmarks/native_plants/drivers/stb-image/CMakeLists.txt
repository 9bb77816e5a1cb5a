cmake_minimum_required(VERSION 3.16)
project(transcode C)

include_directories(include)
add_library(codec SHARED src/codec.c)
target_link_libraries(codec PRIVATE m)
add_executable(transcode src/main.c)
target_link_libraries(transcode PRIVATE codec)
