// A program of 40 launches. In the 31st, one work-item makes a NaN, which then spreads.

export const PROGRAM = {
  "heat.cl": `// Adds the light of a moving lamp to each cell's heat.
kernel void shine(global float *heat, float2 lamp) {
    int x = get_global_id(0), y = get_global_id(1);
    float r = distance((float2)(x, y), lamp);
    float glow = sin(r / 2) / r;
    heat[y * SIZE + x] += glow;
}

// Lets each cell's heat flow to its neighbours.
kernel void spread(global const float *heat, global float *next) {
    int x = get_global_id(0), y = get_global_id(1);
    float left = heat[y * SIZE + max(x - 1, 0)];
    float right = heat[y * SIZE + min(x + 1, SIZE - 1)];
    float above = heat[max(y - 1, 0) * SIZE + x];
    float below = heat[min(y + 1, SIZE - 1) * SIZE + x];
    next[y * SIZE + x] = (left + right + above + below) / 4;
}
`,
  "app.py": `import numpy as np, pyopencl as cl

SIZE = 64
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, open("heat.cl").read()).build(f"-DSIZE={SIZE}")
shine, spread = program.shine, program.spread
result = np.zeros(SIZE * SIZE, "f4")
heat, spare = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=result) for _ in "ab")
for step in range(20):
    lamp = np.array([18.25 + step * 1.25, 34.4375 - step * 0.5625], "f4")
    shine(queue, (SIZE, SIZE), (8, 8), heat, lamp)
    spread(queue, (SIZE, SIZE), (8, 8), heat, spare)
    heat, spare = spare, heat
cl.enqueue_copy(queue, result, heat)
print("NaNs:", np.isnan(result).sum())
`,
};
