// --global 512 --local 64 --arg grid=range:1025 --arg same={alias="grid"} --arg rgb=zeros:1536
kernel void relax(global float *grid, global const float *same, global uchar *rgb) {
    int i = get_global_id(0);
    grid[2 * i + 1] = (same[2 * i] + same[2 * i + 2]) / 2 + same[2 * i + 1];
    for (int channel = 0; channel < 3; channel++)
        rgb[3 * i + channel] += channel;
}
