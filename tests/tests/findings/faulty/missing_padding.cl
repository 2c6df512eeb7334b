// --global 4 --arg bytes=zeros:48 --arg cells={alias="bytes"}
typedef struct {
    int id;
#ifdef REPAIRED
    int weight[2];
#else
    long weight;
#endif
} Cell;

kernel void number(global uchar *bytes, global Cell *cells) {
    cells[get_global_id(0)].id = 1;
}
