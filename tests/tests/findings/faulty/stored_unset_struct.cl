// --global 1 --arg rows=zeros:1
typedef struct {
    int count;
    int items[100];
} Row;

kernel void start(global Row *rows) {
    Row row;
#ifdef REPAIRED
    row.count = 0;
#endif
    *rows = row;
}
