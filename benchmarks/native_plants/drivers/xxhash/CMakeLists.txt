cmake_minimum_required(VERSION 3.16)
project(fingerprint C)

include_directories(include)
add_executable(fingerprint src/main.c src/xxhash.c)
