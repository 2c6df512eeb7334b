#define SCALE(v) ((v) * factor)

float length_of(float2 v);
int length_of(float2 v);

kernel void blur(global float4 *out, float radius) {
    float4 sum = radious;
    out[0] = SCALE(sum);
    out[1] = dot(sum, sum.xy);
    printf("%d\n", radius);
}
