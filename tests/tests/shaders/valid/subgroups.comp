// --groups 1 --sub-group-size 8 --arg seen=zeros:112 --print seen
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Seen { uint seen[]; };

void show(uint row, uint value) { seen[row * 8 + gl_SubgroupInvocationID] = value; }
uint present() { return subgroupBallot(true).x; }

void main() {
    uint i = gl_SubgroupInvocationID;
    if (i % 2 == 0) show(0, subgroupAdd(i)); else show(0, subgroupInclusiveMul(i));
    show(1, present());
    for (uint turn = 0; turn < 8; turn++) {
        if (turn == i / 3) {
            show(2, present());
            break;
        }
        if (i == 7) continue;
        show(3, present());
    }
    show(4, subgroupExclusiveAdd(i));
    switch (i % 3) {
    case 0: subgroupBarrier(); show(5, subgroupBroadcastFirst(i)); break;
    case 1: show(5, subgroupMax(i)); break;
    default: show(5, uint(subgroupElect()));
    }
    show(6, subgroupClusteredAdd(i, 4));
    show(7, subgroupQuadBroadcast(i, 1) * 10 + subgroupQuadSwapDiagonal(i));
    show(8, subgroupQuadSwapHorizontal(i) * 10 + subgroupQuadSwapVertical(uvec2(i)).y);
    uint below = subgroupShuffleUp(i, 1);
    show(9, i > 0 ? below : subgroupBallotFindMSB(gl_SubgroupGeMask));
    show(10, uint(subgroupAll(i < 7)) + 2 * uint(subgroupAny(i == 7)) + 4 * uint(subgroupAllEqual(i / 8)));
    show(11, subgroupBallotExclusiveBitCount(subgroupBallot(i > 2)));
    // Each turn serves those that share the first one's key.
    for (uint key = i % 3, turn = 0; turn < 8; turn++)
        if (key == subgroupBroadcastFirst(key)) {
            show(12, present());
            break;
        }
    if (i > 4) return;
    show(13, present());
}
