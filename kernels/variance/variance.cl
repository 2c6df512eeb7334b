// The variance of each row, as the mean of the squares less the square of the mean. It is valid,
// but the subtraction cancels most digits: `clstep compare` shows why a device's result is far off.
kernel void variance(global const float *samples, global float *out, int count) {
    size_t row = get_global_id(0);
    float sum = 0.0f, squares = 0.0f;
    for (int k = 0; k < count; k++) {
        float sample = samples[row * count + k];
        sum += sample;
        squares += sample * sample;
    }
    float mean = sum / count;
    out[row] = squares / count - mean * mean;
}
