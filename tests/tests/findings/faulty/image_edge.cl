// --global 3,2 --arg out={image=[2,2],format="r:float"}
kernel void paint(write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
#ifdef REPAIRED
    if (all(at < get_image_dim(out)))
#endif
        write_imagef(out, at, 1.0f);
}
