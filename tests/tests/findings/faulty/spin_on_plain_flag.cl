// --global 1 --arg flag=zeros:1
kernel void wait(global int *flag) {
#ifdef REPAIRED
    *flag = 1;
#endif
    while (*flag == 0)
        ;
}
