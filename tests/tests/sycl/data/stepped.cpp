// Kernels for the debuggers, probes and `why`.
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

struct Body {
    sycl::float2 place;
    float mass;
    float weigh(float gravity) const {
        float weight = mass * gravity;
        return weight;
    }
};

int main() {
    constexpr size_t n = 16;
    sycl::queue q{sycl::property::queue::in_order()};
    Body *bodies = sycl::malloc_shared<Body>(n, q);
    float *weights = sycl::malloc_shared<float>(n, q);
    for (size_t i = 0; i < n; i++)
        bodies[i] = {{float(i), 1}, i == 5 ? -2.0f : float(i)};
    float gravity = 10;

    q.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) {
        const Body &body = bodies[i];
        float weight = body.weigh(gravity);
        if (weight < 0)
            weight = sycl::sqrt(weight);
        weights[i] = weight;
    });

    std::vector<float> host(n);
    {
        sycl::buffer<float, 2> grid(host.data(), {4, 4});
        q.submit([&](sycl::handler &h) {
            sycl::accessor out(grid, h, sycl::write_only, sycl::no_init);
            sycl::local_accessor<float> local(4, h);
            h.parallel_for<class Mirror>(sycl::nd_range<2>({4, 4}, {1, 4}), [=](sycl::nd_item<2> item) {
                size_t row = item.get_global_id(0), column = item.get_local_id(1);
                local[column] = weights[4 * row + column];
                sycl::group_barrier(item.get_group());
                out[row][column] = local[3 - column];
                sycl::group_barrier(item.get_group());
            });
        });
    }

    float *total = sycl::malloc_shared<float>(1, q);
    *total = 0;
    q.parallel_for(sycl::range<1>(n), sycl::reduction(total, sycl::plus<>()), [=](sycl::id<1> i, auto &sum) {
        float mass = bodies[i].mass;
        sum += mass;
    });
    q.wait();
    std::printf("total %g, mirrored %g\n", *total, host[0]);
    sycl::free(bodies, q);
    sycl::free(weights, q);
    sycl::free(total, q);
}
