// Faulty kernels, of which the argument picks one. A comment on each faulty line has its name.
#include <cassert>
#include <map>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

using namespace sycl;
constexpr size_t n = 64;

struct Cell {
    float weights[4];
    int count;
};

static void accessor_overrun(queue &q) {
    std::vector<float> host(n, 1);
    buffer<float> source(host), target{range<1>(n)};
    q.submit([&](handler &h) {
        accessor in(source, h, read_only);
        accessor out(target, h, write_only, no_init);
        h.parallel_for<class Smooth>(n, [=](id<1> i) {
            out[i] = in[i] + in[i + 1]; // accessor_overrun
        });
    });
}

static void atomic_overrun(queue &q) {
    int *bins = malloc_shared<int>(8, q);
    q.fill(bins, 0, 8).wait();
    q.parallel_for(n, [=](id<1> i) {
         atomic_ref<int, memory_order::relaxed, memory_scope::device> bin(bins[i % 9]);
         bin.fetch_add(1); // atomic_overrun
     }).wait();
    free(bins, q);
}

static void missing_barrier(queue &q) {
    buffer<int> target{range<1>(n)};
    q.submit([&](handler &h) {
        accessor out(target, h, write_only, no_init);
        local_accessor<int> tile(16, h);
        h.parallel_for(nd_range<1>(n, 16), [=](nd_item<1> item) {
            size_t own = item.get_local_id(0);
            tile[own] = int(own);                       // missing_barrier
            out[item.get_global_id()] = tile[15 - own]; // missing_barrier
        });
    });
}

static void divergent_barrier(queue &q) {
    int *out = malloc_device<int>(n, q);
    q.parallel_for(nd_range<1>(n, 16), [=](nd_item<1> item) {
         out[item.get_global_id(0)] = 1;
         if (item.get_local_id(0) < 8)
             group_barrier(item.get_group()); // divergent_barrier
     }).wait();
    free(out, q);
}

static void plain_sum(queue &q) {
    int *total = malloc_shared<int>(1, q);
    *total = 0;
    q.parallel_for(n, [=](id<1> i) {
         *total += int(i); // plain_sum
     }).wait();
    free(total, q);
}

static void unset_sum(queue &q) {
    float *out = malloc_shared<float>(n, q);
    q.parallel_for(n, [=](id<1> i) {
         float sum;
         for (size_t k = 0; k < i; k++)
             sum += float(k);
         out[i] = sum; // unset_sum
     }).wait();
    free(out, q);
}

static void unwritten_memory(queue &q) {
    float *in = malloc_device<float>(n, q), *out = malloc_shared<float>(n, q);
    q.parallel_for(n, [=](id<1> i) {
         out[i] = in[i] * 2; // unwritten_memory
     }).wait();
    free(in, q);
    free(out, q);
}

static float weight(const Cell &cell, size_t index) {
    return cell.weights[index]; // member_overrun
}

static void member_overrun(queue &q) {
    Cell *cells = malloc_shared<Cell>(n, q);
    std::fill_n(cells, n, Cell{});
    q.parallel_for(n, [=](id<1> i) { cells[i].count = int(weight(cells[i], i % 5)); }).wait();
    free(cells, q);
}

static void failed_assert(queue &q) {
    int *values = malloc_shared<int>(n, q);
    std::fill_n(values, n, 1);
    values[17] = -1;
    q.parallel_for(n, [=](id<1> i) {
         assert(values[i] > 0); // failed_assert
         values[i] *= 2;
     }).wait();
    free(values, q);
}

static void freed(queue &q) {
    int *values = malloc_shared<int>(n, q);
    free(values, q);
    q.parallel_for(n, [=](id<1> i) {
         values[i] = 1; // freed
     }).wait();
}

static void host_pointer(queue &q) {
    std::vector<int> host(n);
    int *values = host.data();
    q.parallel_for(n, [=](id<1> i) {
         values[i] = 1; // host_pointer
     }).wait();
}

struct Share {
    int *values;
    int parts;
    void operator()(id<1> i) const {
        values[i] = 100 / (parts - int(i)); // zero_divisor
    }
};

static void zero_divisor(queue &q) {
    int *values = malloc_shared<int>(n, q);
    q.parallel_for(n, Share{values, 3}).wait();
    free(values, q);
}

static void reduction_overrun(queue &q) {
    float *in = malloc_shared<float>(n, q), *total = malloc_shared<float>(1, q);
    std::fill_n(in, n, 1.0f);
    *total = 0;
    q.parallel_for(range<1>(n), reduction(total, plus<>()), [=](id<1> i, auto &sum) {
         sum += in[2 * i]; // reduction_overrun
     }).wait();
    free(in, q);
    free(total, q);
}

static void joint_overrun(queue &q) {
    int *in = malloc_shared<int>(n, q), *out = malloc_shared<int>(1, q);
    std::fill_n(in, n, 1);
    q.parallel_for(nd_range<1>(16, 16), [=](nd_item<1> item) {
         int sum = joint_reduce(item.get_group(), in, in + n + 1, plus<>()); // joint_overrun
         if (item.get_group().leader())
             *out = sum;
     }).wait();
    free(in, q);
    free(out, q);
}

static void rounded_range(queue &q) {
    constexpr size_t count = 3000;
    float *samples = malloc_shared<float>(count, q), *slopes = malloc_shared<float>(count, q);
    std::fill_n(samples, count, 1.0f);
    q.parallel_for(count, [=](id<1> i) {
         slopes[i] = samples[i + 1] - samples[i]; // rounded_range
     }).wait();
    free(samples, q);
    free(slopes, q);
}

static void grid_overrun(queue &q) {
    buffer<int, 2> grid{range<2>(4, 8)};
    q.submit([&](handler &h) {
        accessor cells(grid, h, write_only, no_init);
        h.parallel_for(range<2>(4, 8), [=](item<2> it) {
            cells[it[0] + 1][it[1]] = 1; // grid_overrun
        });
    });
}

#define CASE(name) {#name, name}

int main(int, char **arguments) {
    std::map<std::string, void (*)(queue &)> cases = {
        CASE(accessor_overrun), CASE(atomic_overrun),    CASE(missing_barrier), CASE(divergent_barrier),
        CASE(plain_sum),        CASE(unset_sum),         CASE(member_overrun),  CASE(unwritten_memory),
        CASE(failed_assert),    CASE(freed),             CASE(host_pointer),    CASE(zero_divisor),
        CASE(joint_overrun),    CASE(reduction_overrun), CASE(rounded_range),   CASE(grid_overrun),
    };
    queue q;
    cases.at(arguments[1])(q);
}
