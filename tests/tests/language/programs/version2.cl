#include "check.h"

global int counter = 40;
int zeroed[3];
global int *global cursor = &zeroed[1];
atomic_int total = ATOMIC_VAR_INIT(5);

void bump(int *anywhere) { ++*anywhere; }
int ticket(void) { static global int next = 7; return next++; }

TEST {
    local int shared;
    int own = 1;
    shared = 2;
    bump(&own); bump(&shared); bump(&counter); bump(cursor);
    CHECK(own == 2 && shared == 3 && counter == 41 && zeroed[1] == 1 && zeroed[2] == 0);
    CHECK(ticket() == 7 && ticket() == 8);

    int *either = own > 0 ? (int *)&shared : &own;
    CHECK(to_local(either) == &shared && !to_global(either) && *(local int *)either == 3);

    CHECK(atomic_fetch_add(&total, 2) == 5);
    int expected = 7;
    CHECK(atomic_compare_exchange_strong(&total, &expected, 9));
    CHECK(atomic_load_explicit(&total, memory_order_relaxed, memory_scope_device) == 9);
    DONE;
}
