"""The softmax of each row of a matrix, with wave operations in Slang, on slangpy's Vulkan device."""

import numpy as np
import slangpy

ROWS, COLUMNS = 16, 128
CODE = """
groupshared float ofWaves[128];

float ofRow(float ofWave, uint column, bool isSum)
{
    GroupMemoryBarrierWithGroupSync();
    ofWaves[column] = ofWave;
    GroupMemoryBarrierWithGroupSync();
    float all = ofWaves[0];
    for (uint first = WaveGetLaneCount(); first < 128; first += WaveGetLaneCount())
        all = isSum ? all + ofWaves[first] : max(all, ofWaves[first]);
    return all;
}

[shader("compute")]
[numthreads(128, 1, 1)]
void softmax(uint3 id: SV_DispatchThreadID, uint column: SV_GroupIndex, RWStructuredBuffer<float> matrix)
{
    float weight = exp(matrix[id.x] - ofRow(WaveActiveMax(matrix[id.x]), column, false));
    matrix[id.x] = weight / ofRow(WaveActiveSum(weight), column, true);
}
"""

device = slangpy.Device(slangpy.DeviceType.vulkan)
module = device.load_module_from_source("rows", CODE)
kernel = device.create_compute_kernel(device.link_program([module], [module.entry_point("softmax")]))
scores = np.random.default_rng(7).normal(0, 4, (ROWS, COLUMNS)).astype(np.float32)
matrix = device.create_buffer(data=scores, usage=slangpy.BufferUsage.unordered_access)
kernel.dispatch(thread_count=[ROWS * COLUMNS, 1, 1], matrix=matrix)
assert np.allclose(matrix.to_numpy().view(np.float32).reshape(ROWS, COLUMNS).sum(axis=1), 1, atol=1e-4)
