// --groups 1 --arg seen=zeros:4 --print seen
// --arg chain={image=[2,2],levels=2,format="r32f",data="1,2,3,4,10",sampler="nearest,mipmap=linear"}
// --arg sky={image=[1,1,6],format="r32f",data="1,2,3,4,5,6"}
// --arg depths={image=[2,2],format="d32_sfloat",data="0.1,0.2,0.3,0.4",sampler="nearest,compare=less"}
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Seen { vec4 seen[]; };
layout(binding = 1) uniform sampler2D chain;
layout(binding = 2) uniform samplerCube sky;
layout(binding = 3) uniform sampler2DShadow depths;

void main() {
    int last = textureQueryLevels(chain) - 1;
    seen[0] = vec4(texelFetch(chain, ivec2(0), last).x, textureSize(chain, last).x, textureLod(chain, vec2(0.25), 0.5).x,
                   textureGrad(chain, vec2(0.25), vec2(1, 0), vec2(0, 1)).x);
    seen[1] = vec4(textureLod(sky, vec3(-1, 0, 0), 0).x, textureLod(sky, vec3(0, 0.5, 2), 0).x, textureSize(sky, 0).x,
                   textureLod(depths, vec3(0.75, 0.75, 0.25), 0));
    seen[2] = textureGather(depths, vec2(0.5), 0.25);
    seen[3] = textureGatherOffsets(chain, vec2(0.5), ivec2[](ivec2(1, 1), ivec2(0, 1), ivec2(1, 0), ivec2(0, 0)));
}
