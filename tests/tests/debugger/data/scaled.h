int NAME(int x) {
    int scaled = x * SCALE;
    return scaled;
}
