uint __builtin_IB_get_simd_id(void);

kernel void lane(int choice) {
    uint id = 0;
    if (choice == 1) asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
    if (choice == 2) printf("%f\n", id);
    if (choice == 3) id = __builtin_amdgcn_readfirstlane(id) + 1;
    if (choice == 4) id = __builtin_IB_get_simd_id();
}
