// --global 2 --arg lists=zeros:2
typedef struct {
    int items[3];
    int count;
} List;

kernel void fill(global List *lists) {
    global List *list = &lists[get_global_id(0)];
#ifdef REPAIRED
    for (int i = 0; i < 3; i++)
#else
    for (int i = 0; i <= 3; i++)
#endif
        list->items[i] = i;
}
