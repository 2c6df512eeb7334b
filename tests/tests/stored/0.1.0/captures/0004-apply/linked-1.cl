#include "scaled.h"
int scaled(int x) { return x * FACTOR + N; }
