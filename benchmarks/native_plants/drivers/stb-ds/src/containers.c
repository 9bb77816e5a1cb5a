/* The implementation of the dynamic arrays and hash maps. */
#define STB_DS_IMPLEMENTATION
#include "stb_ds.h"
