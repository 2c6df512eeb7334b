// --groups 2 --arg Mail={flag=0,letter=0,copy=0}
#version 450
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(binding = 0) queuefamilycoherent buffer Mail { uint flag; uint letter; uint copy; };
#ifdef REPAIRED
#define ORDER gl_SemanticsAcquireRelease
#define STORAGE gl_StorageSemanticsBuffer
#else
#define ORDER gl_SemanticsRelaxed
#define STORAGE gl_StorageSemanticsNone
#endif

void main() {
    if (gl_WorkGroupID.x == 0)
        letter = 7;
    if (atomicAdd(flag, 1, gl_ScopeQueueFamily, STORAGE, ORDER) == 1)
        copy = letter;
}
