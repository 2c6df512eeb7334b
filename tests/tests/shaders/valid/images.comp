// --groups 1 --arg seen=zeros:11 --print seen --print volume
// --arg picture={image=[2,2],format="r32_sfloat",data="1,2,3,4"} --arg picture.sampler={sampler="linear,clamp-to-edge"}
// --arg layers={image=[1,1,2],format="r32_uint",data="5,6"} --arg nearest={sampler="nearest,repeat"}
// --arg texels={format="r32_sint",data="7,8,9"} --arg volume={image=[1,1,2]}
#version 450
#extension GL_EXT_samplerless_texture_functions : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Seen { vec4 seen[]; };
layout(binding = 1) uniform sampler2D picture;
layout(binding = 2) uniform utexture2DArray layers;
layout(binding = 3) uniform sampler nearest;
layout(binding = 4) uniform isamplerBuffer texels;
layout(binding = 5, rg32f) uniform image3D volume;

vec4 middle(sampler2D from) { return textureLod(from, vec2(0.5), 0.0); }

void main() {
    seen[0] = middle(picture);
    seen[1] = texture(picture, vec2(0.5, 0.25));
    seen[2] = textureGather(picture, vec2(0.5));
    seen[3] = textureLodOffset(picture, vec2(0.25), 0.0, ivec2(0, 1));
    seen[4] = textureProjLod(picture, vec3(1.5, 0.5, 2.0), 0.0);
    seen[5] = textureGrad(picture, vec2(0.75), vec2(0.1, 0), vec2(0, 0.1));
    seen[6] = texelFetchOffset(picture, ivec2(0, 1), 0, ivec2(1, -1));
    seen[7] = vec4(textureLod(usampler2DArray(layers, nearest), vec3(1.5, 0.5, 1), 0.0));
    seen[8] = vec4(textureSize(layers, 0), textureQueryLevels(picture));
    seen[9] = vec4(texelFetch(texels, 2).x, textureSize(texels), imageSize(volume).yz);
    imageStore(volume, ivec3(0, 0, 1), vec4(1, 2, 3, 4));
    seen[10] = imageLoad(volume, ivec3(0, 0, 1));
}
