"""Stars that attract each other, and a histogram of their distances from the centre, on wgpu."""

import os

import numpy as np

os.environ["WGPU_BACKEND_TYPE"] = "Vulkan"
import wgpu

STARS, STEPS = 256, 4
CODE = """
struct Star { place: vec3f, mass: f32, speed: vec3f }
@group(0) @binding(0) var<storage> old: array<Star>;
@group(0) @binding(1) var<storage, read_write> next: array<Star>;
@group(0) @binding(2) var<storage, read_write> rings: array<atomic<u32>, 8>;
var<workgroup> tile: array<vec4f, 32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var star = old[id.x];
    for (var first = 0u; first < arrayLength(&old); first += 32u) {
        tile[lane] = vec4f(old[first + lane].place, old[first + lane].mass);
        workgroupBarrier();
        for (var other = 0u; other < 32u; other++) {
            let way = tile[other].xyz - star.place;
            star.speed += 1e-3 * tile[other].w * way * pow(dot(way, way) + 0.1, -1.5);
        }
        workgroupBarrier();
    }
    star.place += 0.1 * star.speed;
    next[id.x] = star;
    atomicAdd(&rings[min(u32(2.0 * length(star.place)), 7u)], 1u);
}
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
stars = np.random.default_rng(7).normal(size=(STARS, 8)).astype(np.float32)
stars[:, 3] = 1
old, new, rings = (
    device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC") for data in (stars, stars, np.zeros(8, np.uint32))
)
pipeline = device.create_compute_pipeline(layout="auto", compute={"module": device.create_shader_module(code=CODE)})
commands = device.create_command_encoder()
steps = commands.begin_compute_pass()
steps.set_pipeline(pipeline)
for _ in range(STEPS):
    bound = [{"binding": at, "resource": {"buffer": buffer}} for at, buffer in enumerate((old, new, rings))]
    steps.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=bound))
    steps.dispatch_workgroups(STARS // 32)
    old, new = new, old
steps.end()
device.queue.submit([commands.finish()])
assert np.frombuffer(device.queue.read_buffer(rings), np.uint32).sum() == STARS * STEPS
