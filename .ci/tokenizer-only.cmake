# llama-cpp-python forces llama.cpp's `common` library on, which it does not use and which is half of the build.
set(LLAMA_BUILD_COMMON OFF)
