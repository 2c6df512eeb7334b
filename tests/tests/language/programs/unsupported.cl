kernel void lane(int choice) {
    uint id = 0;
    if (choice == 1) asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
    if (choice == 2) printf("%f\n", id);
}
