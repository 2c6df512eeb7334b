// Variables that live on the device: one in memory that the runtime allocates, and one in the program.
#include <cstdio>
#include <sycl/sycl.hpp>

using namespace sycl;
using namespace sycl::ext::oneapi::experimental;

device_global<int[4]> counters;
device_global<float, decltype(properties(device_image_scope))> factor;

int main() {
    queue q;
    int counts[4] = {10, 20, 30, 40};
    float two = 2, seen = 0;
    q.copy(counts, counters).wait();
    q.copy(&two, factor).wait();
    q.parallel_for(4, [=](id<1> i) { counters[i] += int(i[0] * factor.get()); }).wait();
    q.single_task([=] { factor = factor * 3; }).wait();
    q.copy(counters, counts).wait();
    q.copy(factor, &seen).wait();
    std::printf("%d %g\n", counts[3], seen);
}
