constant int base = 100;

int plus_base(int value) { return value + base; }
