#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "helpers.h"
#define SCALE 3

typedef enum { RED, GREEN, BLUE } Colour;
typedef union { uint bits; float number; } Pun;
typedef struct { int id; float2 at; Colour colour; } Particle;

constant int primes[4] = {2, 3, 5, 7};

kernel void values(global int *out, constant int *table, local int *shared, float4 gain) {
    int i = get_global_id(0);
    float4 v = (float4)(1, 2, 3, 4) * gain;
    uchar4 pixel = (uchar4)(10, 20, 30, 255);
    int3 cell = (int3)(7, 8, 9);
    half h = 1.5f;
    bool is_even = i % 2 == 0;
    Pun pun = {.number = 1.0f};
    Particle particle = {i, (float2)(0.5f, 0.25f), BLUE};
    int list[3] = {i, i + 1, i + 2};
    shared[i] = table[i] + primes[i];
    int x = 1;
    {
        int before = x;
        int x = 20 + before;
        list[0] = x;
    }
    int total = twice(x) +
                square(SCALE);
    SWAP(list[1], list[2]);
    out[i] = total + shared[i] + list[1] + particle.id + (int)v.y;
}
