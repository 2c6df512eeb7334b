#define SWAP(a, b) do { int kept = a; a = b; b = kept; } while (0)

int twice(int n) {
    int doubled = n * 2;
    return doubled;
}

float square(float side) {
    return side * side;
}
