// --groups 1 --arg list={count=2,items=[0,0,0,0]}
#version 450
layout(local_size_x = 3) in;
layout(binding = 0) buffer List { uint count; uint items[]; } list;

void main() {
    uint place = atomicAdd(list.count, 1);
#ifdef REPAIRED
    if (place >= list.items.length()) return;
#endif
    list.items[place] = 7;
}
