struct Later;
extern constant struct Later opaque;
constant struct Later unsized = {0}; // error: `struct Later` is declared, but not defined
constant int bytes = sizeof opaque; // error: `struct Later` is declared, but not defined
struct Later by_value(struct Later later);
int from_vendor(int n) {
    __builtin_expect(n); // error: wrong number of arguments
    return __builtin_amdgcn_readfirstlane(n);
}
