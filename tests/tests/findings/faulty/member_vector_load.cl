// --global 1 --arg out=zeros:1 --arg side=0
typedef struct {
    float low[3], high[4];
    int id;
} Box;

kernel void corner(global float4 *out, int side) {
    Box box = {{1, 2, 3}, {4, 5, 6, 7}, 8};
#ifdef REPAIRED
    side = 1;
#endif
    const float *start = side ? box.high : &box.low[0];
    *out = vload4(0, start);
}
