// Draws the Mandelbrot set: add --save picture=mandelbrot.png to see it.
// `clstep compare` shows how a device that fuses a * b + c moves points on the border.
typedef struct {
    float2 centre;
    float width;
    int limit;
} view_t;

kernel void mandelbrot(write_only image2d_t picture, view_t view) {
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float2 size = convert_float2(get_image_dim(picture));
    float2 c = view.centre + (convert_float2(pixel) - size * 0.5f) * (view.width / size.x);
    float2 z = 0.0f;
    int n = 0;
    for (; n < view.limit && z.x * z.x + z.y * z.y < 4.0f; n++)
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
    uint shade = n == view.limit ? 0 : min(6 * n, 255);
    write_imageui(picture, pixel, (uint4)(shade, shade * shade / 255, shade / 2, 255));
}
