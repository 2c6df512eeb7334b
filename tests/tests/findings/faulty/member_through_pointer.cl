// --global 512 --local 64 --arg lists=zeros:512 --arg last=3
typedef struct {
    int items[3];
    int count;
} List;

global int *items_of(global List *list) { return list->items; }

void clear(global int *values, int count) {
    while (count--)
        *values++ = 0;
}

kernel void reset(global List *lists, int last) {
#ifdef REPAIRED
    last--;
#endif
    clear(items_of(&lists[get_global_id(0)]), last + 1);
}
