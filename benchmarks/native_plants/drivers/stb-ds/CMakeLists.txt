cmake_minimum_required(VERSION 3.16)
project(logindex C)

include_directories(include)
add_executable(logindex src/main.c src/containers.c)
