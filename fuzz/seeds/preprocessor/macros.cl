-DN=4 -D "TWICE(x)=(x + x)" -U M -I include -cl-std=CL2.0 -include other.h
#define STRING(x) #x
#define EXPANDED(x) STRING(x)
#define JOIN(a, b) a ## b
#define LOG(format, ...) printf(format, ## __VA_ARGS__)
#define REST(first, rest...) rest
#define LOOP LOOP + \
    TWICE(LOOP)
JOIN(x, N) JOIN(, 1.5f) JOIN(<, <=) EXPANDED(__LINE__ "a\n" '\'') LOG("a") LOG("%d", REST(1, 2, 3))
_Pragma("unroll N") LOOP __FILE__ __COUNTER__ FLT_MAX ??( %: /* comment */ // another
#undef LOOP
