typedef struct { int add; float times; } Terms;
kernel void blend(global int *whole, global int *part, global int *none, local int *scratch,
                Terms terms, read_only image2d_t picture, sampler_t how, long zero) {
    scratch[0] = read_imagei(picture, how, (int2)(5, 0)).x;
    part[0] = whole[1] * terms.times + terms.add + scratch[0] + (none == 0) + zero;
    whole[0] = whole[256];
}
