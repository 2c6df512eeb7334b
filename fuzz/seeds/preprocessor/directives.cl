-w
#ifndef GUARD
#define GUARD
#include "self.h"
#define HEADER <other.h>
#include HEADER
#if defined(OTHER) && OTHER * 2 > 0x5u || !defined cl_khr_fp64 ? 'a' / 1 : -1 << 3 % 2
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#elif __has_include("absent.h")
#error it's absent
#else
#warning unlikely
#endif
#line 20 "renamed.cl"
# 7 "marker.cl" 2
#endif
