// Prints what many operations give. The numbers come from a buffer, so that no compiler knows them.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct { char tag; float3 at; short parts[3]; } Item;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;

constant Item items[2] = {{'a', (float3)(1, 2, 3), {4, 5, 6}}, {'b', (float3)(7, 8, 9), {-1, -2, -3}}};
constant char *constant words[2] = {"even", "odd"};
constant sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

Item moved(Item item, float by) {
    item.at.y += by;
    return item;
}

kernel void integers(global const int *in) {
    int a = -in[7], b = in[3];
    uint u = a;
    long l = (long)a << 33;
    printf("%d %u %d %u %d %u\n", a / b, u / b, a % in[4], u % in[5], a >> b, u >> b);
    printf("%u %u %d %u %d %u\n", abs(a), abs_diff(a, b), hadd(a, b), rhadd(u, 9u), min(a, b), min(u, 9u));
    printf("%d %u %d %u\n", add_sat(a, INT_MIN), sub_sat(3u, u), mad_sat(a, INT_MAX, b), mad_hi(u, u, 1u));
    printf("%d %d %u %ld %ld\n", clz(b), popcount(a), rotate(u, 5u), upsample(a, u), mul_hi(l, l));
    printf("%ld %ld %ld %lu %d\n", (long)(int)(l / in[3]), (long)((int)(l / in[5]) - 9), 4 * (long)(3 * (int)(l / in[6])),
           (ulong)(uint)(l / in[7]), 4 * a + 3);
    printf("%d %d %v4hhd\n", mul24(a, b), clamp(a, -b, b), convert_char4_sat((int4)(a, 300 * b, -300 * b, b)));
    printf("%v4hlx %v2hlx\n", as_uint4((long2)(l, b)), as_uint2((ushort4)(a, b, 1, 2)));
    printf("%v4hld %d\n", shuffle2((int2)(a, b), (int2)(1, 2), (uint4)(b, 0, 1, 2)), any((int2)(a, b)));
}

kernel void floats(global const int *in, global half *halves) {
    float x = in[5] / 4.0f, y = -in[3], whole, cosine;
    int exponent, quotient;
    printf("%a %a %a %a %a\n", exp(x), pow(x, y), atan2(x, y), rootn(x, 3), ldexp(x, in[2]));
    printf("%a %a %a", fract(-x, &whole), sincos(x, &cosine), frexp(y, &exponent));
    printf(" %a %a %d\n", whole, cosine, exponent);
    printf("%a", remquo(y, x, &quotient));
    printf(" %d %a %a %a\n", quotient, fmod(y, x), fma(x, x, y), smoothstep(0, 2, x));
    float3 v = (float3)(x, y, 1);
    printf("%v3hla %a %v3hla\n", cross(v, v.zxy), dot(v, v), normalize(v));
    printf("%d %d %d %d %d\n", isnan(nan((uint)in[1])), signbit(y), isordered(x, y), x != y, !(x >= y));
    printf("%d %d %u %a\n", convert_int_rtp(x), convert_int_rtn(-x), convert_uint_sat(y), convert_float_rtz(INT_MAX - in[1]));
    vstore_half3_rtp(v / 7, 1, halves);
    printf("%v2hla %a %a\n", vload_half2(2, halves), (float)(halves[3] * halves[4]), sqrt((double)x));
}

kernel void memory(global const int *in) {
    Item item = moved(items[in[1]], 0.5f), row[3] = {0};
    Packed packed = {1, in[6]};
    row[in[2]] = item;
    printf("%c %v3hlg %d %s %d\n", row[2].tag, row[2].at, row[2].parts[in[2]], words[in[3] % 2], packed.value);
    printf(in[0] ? "never %d\n" : "chosen %d\n", vload3(1, in).z);
    switch (in[4]) {
    case 3: printf("three\n");
    case 4: printf("four\n");
    case 5: printf("five\n"); break;
    default: printf("other\n");
    }
}

kernel void images(read_only image2d_t in) {
    printf("%v4hla %v4hla\n", read_imagef(in, linear, (float2)(0.3f, 1.4f)), read_imagef(in, (int2)(1, 1)));
    printf("%v2hld %x %x\n", get_image_dim(in), get_image_channel_order(in), get_image_channel_data_type(in));
}

kernel void groups(global int *in) {
    local int tile[8];
    int id = get_local_id(0);
    event_t copy = async_work_group_strided_copy(tile, in, 4, 2, 0);
    wait_group_events(1, &copy);
    int sum = work_group_scan_exclusive_add(tile[id]), far = work_group_broadcast(sum, 3);
    int other = sub_group_shuffle_xor(id, 1), odd = id % 2 ? sub_group_non_uniform_reduce_max(id) : 0;
    atomic_fetch_max((global atomic_int *)in + 7, 10 * id);
    work_group_barrier(CLK_GLOBAL_MEM_FENCE);
    printf("%d %d %d %d %d %x\n", sum, far, other, odd, in[7], sub_group_ballot(id > 1).x);
}
