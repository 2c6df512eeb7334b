// --global 1 --checks nan --arg x=-1 --arg out=zeros:1
kernel void entropy(float x, global float *out) {
#ifdef REPAIRED
    x = fmax(x, 1e-9f);
#endif
    float bits = log2(x);
    *out = -x * bits + pow(0.0f, 2) + atan2(0.0f, 0.0f);
}
