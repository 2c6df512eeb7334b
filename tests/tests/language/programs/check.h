// Each program is a kernel that checks itself. `result` gets the first line that failed, and 1
// once the end is reached.
#define TEST kernel void test(global int *result)
#define CHECK(...) do { if (!(__VA_ARGS__) && !result[0]) result[0] = __LINE__; } while (0)
#define DONE result[1] = 1

#define HAS_TYPE(type, ...) CHECK(_Generic((__VA_ARGS__), type: 1, default: 0))
#define SAME(a, b) CHECK(all((a) == (b)))
