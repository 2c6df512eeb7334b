// --global 4 --checks nan --arg out=zeros:4
kernel void ratios(global float *out) {
    float i = get_global_id(0), zero = 0;
#ifdef REPAIRED
    zero = 1;
#endif
    float reach = fmin(1 / zero, 9);
    out[get_global_id(0)] = reach + (3 - i) / zero;
}
