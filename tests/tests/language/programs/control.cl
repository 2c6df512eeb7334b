#include "check.h"

#define LARGER(a, b) ({ __typeof__(a) first = (a), second = (b); first > second ? first : second; })

int classify(long value) {
    int seen = 0;
    switch (value) {
    case -1: return -1;
    default: seen += 100;
    case 1: seen += 1;
    case 2: { seen += 2; break; }
    case 10 ... 19: return 10;
    case 1L << 40: return 40;
    }
    return seen;
}

int unrolled(int count) {
    int done = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { done++;
    case 3:      done++;
    case 2:      done++;
    case 1:      done++;
            } while (--rounds > 0);
    }
    return done;
}

int search(int wanted) {
    int i = 0, j;
again:
    for (j = 0; j < 4; j++)
        if (i * 4 + j == wanted) goto found;
    if (++i < 4) goto again;
    return -1;
found:
    return i * 10 + j;
}

int forever(int n) { while (1) if (++n % 7 == 0) return n; }
int early(int n) { return 1 + ({ if (n) return 50; 2; }); };;

TEST {
    CHECK(classify(-1) == -1 && classify(1) == 3 && classify(2) == 2 && classify(3) == 103);
    CHECK(classify(15) == 10 && classify(1L << 40) == 40 && classify(0xffffffffL) == 103);
    CHECK(unrolled(1) == 1 && unrolled(6) == 6 && unrolled(8) == 8);
    CHECK(search(9) == 21 && search(16) == -1 && forever(8) == 14 && early(0) == 3 && early(1) == 50);

    int sum = 0, i = 100;
    for (int i = 0; i < 10; i++) {
        if (i == 7) break;
        switch (i & 1) { case 1: continue; }
        int sum = 1000;
        (void)sum;
    }
    for (i = 0;; i++) { if (i % 2) continue; else if (i > 6) break; sum += i; }
    CHECK(sum == 12 && i == 8);
    do { if (--i > 5) continue; sum++; } while (i > 3);
    CHECK(sum == 15 && LARGER(sum++, 4) == 15 && sum == 16);
    if (sum) if (!sum) sum = 1; else sum = 2;
    CHECK(sum == 2 && __func__[3] == 't');
    {
        typedef char sum;
        struct S { sum a[3]; };
        CHECK(sizeof(struct S) == 3);
    }
    typedef int T;
    sum = 0;
    for (int T = 0; T < 4; T++) sum += T;
    T after = sum;
    for (int T = 0; T < 2; T++) for (int j = 0; j < 2; j++) { after += T; T += 0; }
    T nested = after;
    for (int T = 0; T < 3; T++) if (T) nested += (int){1} + T; else do T += 0; while (T);
    T last = nested;
    CHECK(after == 8 && last == 13);
    DONE;
}
