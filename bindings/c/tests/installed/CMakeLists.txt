cmake_minimum_required(VERSION 3.16)
project(installed LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# As system headers, glshare's would be spared the warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)

foreach(later 0.99 1)
  find_package(glshare ${later} QUIET)
  if(glshare_FOUND)
    message(FATAL_ERROR "glshare ${glshare_VERSION} was taken for version ${later}")
  endif()
endforeach()

add_executable(app app.c)
include(manual.cmake)

# A project may look for a package more than once.
find_package(glshare REQUIRED)
add_executable(app_static app.c)
target_link_libraries(app_static PRIVATE glshare::static)

find_package(Threads REQUIRED)
add_library(compiled OBJECT owners.cpp)
target_link_libraries(compiled PRIVATE glshare::glshare)
add_executable(owners $<TARGET_OBJECTS:compiled>)
add_executable(owners_static $<TARGET_OBJECTS:compiled>)
target_link_libraries(owners PRIVATE glshare::glshare Threads::Threads)
target_link_libraries(owners_static PRIVATE glshare::static Threads::Threads)
