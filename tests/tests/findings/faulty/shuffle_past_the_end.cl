// --global 8 --local 8 --arg out=zeros:16
kernel void differences(global int *out) {
    int id = get_sub_group_local_id(), next = sub_group_shuffle_down(id * id, 1);
#ifdef REPAIRED
    if (id + 1 < get_sub_group_size())
#endif
        out[id] = next - id * id;
}
