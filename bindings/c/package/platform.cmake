# What CMakeLists.txt needs to know about the system that it builds for:
#   GLSHARE_RUST_TARGET  Rust's name for the system, or nothing if it is the one that cargo runs on
#   cargo_files          the shared library, the static library and, on Windows, the import library, as cargo names them
#   SONAME               the name by which a program looks for the shared library
#   SYSTEM_LIBRARIES     what the static library needs

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(MSVC)
  # Under Visual Studio, the processor above is that of the machine that compiles.
  set(processor "${CMAKE_C_COMPILER_ARCHITECTURE_ID}")
endif()
string(TOLOWER "${processor}" processor)
string(REGEX REPLACE "^(amd64|x64)$" x86_64 processor "${processor}")
string(REGEX REPLACE "^x86$" i686 processor "${processor}")
string(REGEX REPLACE "^arm64$" aarch64 processor "${processor}")

set(cargo_files libglshare_c.so libglshare_c.a)
set(rust_target "")
if(WIN32)
  # A DLL keeps cargo's name, because its import library holds that name.
  set(SONAME glshare_c.dll)
  set(SYSTEM_LIBRARIES kernel32 ntdll userenv ws2_32 dbghelp)
  if(MSVC)
    set(rust_target ${processor}-pc-windows-msvc)
    set(cargo_files glshare_c.dll glshare_c.lib glshare_c.dll.lib)
  else()
    set(rust_target ${processor}-pc-windows-gnu)
    set(cargo_files glshare_c.dll libglshare_c.a libglshare_c.dll.a)
  endif()
elseif(ANDROID)
  set(SONAME libglshare.so)
  set(SYSTEM_LIBRARIES dl log m)
  string(REGEX REPLACE "^armv7.*" armv7-linux-androideabi rust_target "${processor}-linux-android")
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(SONAME libglshare.so.${PROJECT_VERSION_MAJOR})
  set(SYSTEM_LIBRARIES pthread dl m rt util)
  if(CMAKE_CROSSCOMPILING)
    set(rust_target ${processor}-unknown-linux-gnu)
  endif()
else()
  message(FATAL_ERROR "glshare works on Linux, Android and Windows, and not on ${CMAKE_SYSTEM_NAME}")
endif()
set(GLSHARE_RUST_TARGET "${rust_target}" CACHE STRING "The target that cargo builds glshare for")
