typedef struct {
    int count;
    float weight;
} options;
