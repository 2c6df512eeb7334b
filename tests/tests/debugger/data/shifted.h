int shifted(int x) {
    return x + SHIFT;
}
