/* For a library that is slow to load or may be missing, and so is opened only when it is needed. */
#pragma once

#include <dlfcn.h>

/* A function of the library, with the type that its header gives it. */
#define LIBRARY_FUNCTION(handle, name) ((typeof(name) *)dlsym(handle, #name))
