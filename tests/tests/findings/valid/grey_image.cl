// --global 32,32 --arg level=[0.5] --arg out={image=[32,32],format="r:float"}
// The format has no channel for the lanes that are never set.
kernel void shade(global const float *level, write_only image2d_t out) {
    float4 colour;
    colour.x = level[0];
    if (get_global_id(0) > 3)
        colour.y = 0;
    write_imagef(out, (int2)(get_global_id(0), get_global_id(1)), colour);
}
