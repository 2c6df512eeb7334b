struct Settings { factor: u32 }
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<uniform> offset: u32;

fn scaled(value: u32, by: u32) -> u32 {
    return value * by;
}

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let value = x[id.x];
    let pair = vec2(offset, id.x);
    x[id.x] = scaled(value, settings.factor) + pair.x;
}
