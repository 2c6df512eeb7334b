// --groups 1 --arg list={count=0,items=[5,6]}
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer List { int count; int items[]; } list;

void main() {
#ifdef REPAIRED
    if (list.count > 0)
#endif
        list.items[list.count - 1] = 0;
}
