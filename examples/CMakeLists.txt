# A project of its own, which builds against an installed nvc.
cmake_minimum_required(VERSION 3.16)
project(nvc_example LANGUAGES C)

find_package(nvc 0.2 REQUIRED)
add_executable(round_trip round_trip.c)
target_link_libraries(round_trip PRIVATE nvc::nvc)
