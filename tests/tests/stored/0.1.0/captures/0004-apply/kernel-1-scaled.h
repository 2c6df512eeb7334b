#define FACTOR 3
int scaled(int x);
