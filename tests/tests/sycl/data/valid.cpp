// Valid kernels that use much of SYCL. Each checks its results, and prints its name if they are right.
#include <cassert>
#include <cmath>
#include <complex>
#include <cstdio>
#include <numeric>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

using namespace sycl;
namespace oneapi_ext = sycl::ext::oneapi::experimental;
constexpr size_t n = 256;

// Shared memory that counts from 0.
template <class T> struct Shared {
    Shared(queue &q, size_t count = n) : q(q), data(malloc_shared<T>(count, q)) {
        for (size_t i = 0; i < count; i++)
            data[i] = T(i);
    }
    ~Shared() { free(data, q); }
    queue &q;
    T *data;
};

static bool reductions(queue &q) {
    Shared<float> values(q, 5000), results(q, 2);
    Shared<long> squares(q, 1);
    float *in = values.data;
    q.parallel_for(range<1>(5000), reduction(results.data, plus<>()), reduction(results.data + 1, maximum<>()),
                   [=](id<1> i, auto &sum, auto &most) {
                       sum += in[i];
                       most.combine(in[i]);
                   })
        .wait();
    q.parallel_for(nd_range<1>(n, 32), reduction(squares.data, plus<>()),
                   [=](nd_item<1> it, auto &sum) { sum += long(it.get_global_id(0) * it.get_global_id(0)); })
        .wait();
    return results.data[0] == 12497500 && results.data[1] == 4999 && *squares.data == 5559680;
}

struct Least {
    float value;
    int index;
};

static bool custom_reduction(queue &q) {
    Least least{1e9f, -1};
    {
        buffer<Least> result(&least, 1);
        auto lesser = [](Least a, Least b) { return a.value <= b.value ? a : b; };
        q.submit([&](handler &h) {
            h.parallel_for(range<1>(1000), reduction(result, h, Least{1e9f, -1}, lesser), [=](id<1> i, auto &best) {
                best.combine({sycl::fabs(float(i) - 700.25f), int(i)});
            });
        });
    }
    return least.index == 700;
}

static bool sub_groups(queue &q) {
    Shared<int> results(q);
    int *out = results.data;
    q.parallel_for(nd_range<1>(n, 64), [=](nd_item<1> it) [[sycl::reqd_sub_group_size(16)]] {
         sub_group lanes = it.get_sub_group();
         int lane = lanes.get_local_linear_id();
         int next = shift_group_left(lanes, lane, 1);
         bool right = reduce_over_group(lanes, lane, plus<>()) == 120 && (lane == 15 || next == lane + 1);
         right &= exclusive_scan_over_group(lanes, 2, plus<>()) == 2 * lane;
         right &= permute_group_by_xor(lanes, lane, 3) == (lane ^ 3) && select_from_group(lanes, lane, 5) == 5;
         right &= group_broadcast(lanes, 1.5 * lane, 2) == 3 && any_of_group(lanes, lane == 9);
         out[it.get_global_id()] = right;
     }).wait();
    return std::count(out, out + n, 1) == n;
}

static bool joint_algorithms(queue &q) {
    Shared<int> values(q, 100), scanned(q, 100), results(q, 2);
    int *in = values.data, *sums = scanned.data, *out = results.data;
    q.parallel_for(nd_range<1>(32, 32), [=](nd_item<1> it) {
         auto all = it.get_group();
         int sum = joint_reduce(all, in, in + 100, plus<>());
         bool has_42 = joint_any_of(all, in, in + 100, [](int value) { return value == 42; });
         joint_inclusive_scan(all, in, in + 100, sums, plus<>());
         if (all.leader())
             out[0] = sum, out[1] = has_42;
     }).wait();
    return out[0] == 4950 && out[1] && sums[10] == 55 && sums[99] == 4950;
}

struct Line {
    float slope;
    int offset;
};
constexpr specialization_id<int> rounds(1);
constexpr specialization_id<Line> line(Line{1, 0});

static bool specialization(queue &q) {
    Shared<float> results(q, 3);
    float *out = results.data;
    for (int run = 0; run < 3; run++)
        q.submit([&](handler &h) {
             if (run > 0) {
                 h.set_specialization_constant<rounds>(run + 1);
                 h.set_specialization_constant<line>(Line{0.5f, 7});
             }
             h.single_task([=](kernel_handler constants) {
                 Line own = constants.get_specialization_constant<line>();
                 out[run] = own.slope * constants.get_specialization_constant<rounds>() + own.offset;
             });
         }).wait();
    return out[0] == 1 && out[1] == 8 && out[2] == 8.5f;
}

static bool streams(queue &q) {
    q.submit([&](handler &h) {
         stream out(1024, 128, h);
         h.parallel_for(2, [=](id<1> i) { out << "stream " << i << ' ' << 1.5f << ' ' << int2(1, 2) << endl; });
     }).wait();
    q.single_task([=] { oneapi_ext::printf("printf %d %s %.1f\n", 7, "and", 2.5f); }).wait();
    return true;
}

static bool tiles(queue &q) {
    constexpr size_t side = 16, tile = 4;
    std::vector<float> left(side * side, 2), right(side * side, 3), product(side * side);
    {
        buffer<float, 2> as(left.data(), {side, side}), bs(right.data(), {side, side}), cs(product.data(), {side, side});
        q.submit([&](handler &h) {
            accessor a(as, h, read_only), b(bs, h, read_only);
            accessor c(cs, h, write_only, no_init);
            local_accessor<float, 2> rows({tile, tile}, h), columns({tile, tile}, h);
            h.parallel_for(nd_range<2>({side, side}, {tile, tile}), [=](nd_item<2> it) {
                size_t y = it.get_local_id(0), x = it.get_local_id(1);
                float sum = 0;
                for (size_t start = 0; start < side; start += tile) {
                    rows[y][x] = a[it.get_global_id(0)][start + x];
                    columns[y][x] = b[start + y][it.get_global_id(1)];
                    group_barrier(it.get_group());
                    for (size_t k = 0; k < tile; k++)
                        sum += rows[y][k] * columns[k][x];
                    it.barrier(access::fence_space::local_space);
                }
                c[it.get_global_id()] = sum;
            });
        });
    }
    return std::count(product.begin(), product.end(), 96.0f) == side * side;
}

static bool hierarchy(queue &q) {
    Shared<int> values(q), sums(q, n / 16);
    int *in = values.data, *out = sums.data;
    q.submit([&](handler &h) {
         h.parallel_for_work_group(range<1>(n / 16), range<1>(16), [=](group<1> team) {
             int staged[16];
             team.parallel_for_work_item([&](h_item<1> it) { staged[it.get_local_id(0)] = in[it.get_global_id(0)]; });
             int sum = 0;
             for (int value : staged)
                 sum += value;
             out[team.get_group_id(0)] = sum;
         });
     }).wait();
    return out[0] == 120 && out[1] == 376;
}

static bool atomics(queue &q) {
    Shared<float> total(q, 1);
    Shared<unsigned> counts(q, 2);
    float *sum = total.data;
    unsigned *bins = counts.data;
    q.parallel_for(nd_range<1>(n, 32), [=](nd_item<1> it) {
         auto &own = *ext::oneapi::group_local_memory_for_overwrite<unsigned>(it.get_group());
         if (it.get_group().leader())
             own = 0;
         group_barrier(it.get_group());
         atomic_ref<unsigned, memory_order::relaxed, memory_scope::work_group>(own)++;
         atomic_ref<float, memory_order::relaxed, memory_scope::device>(*sum) += 0.5f;
         group_barrier(it.get_group());
         if (it.get_group().leader()) {
             atomic_ref<unsigned, memory_order::acq_rel, memory_scope::device>(bins[0]).fetch_add(own);
             atomic_ref<unsigned, memory_order::relaxed, memory_scope::device>(bins[1]).fetch_max(own);
         }
     }).wait();
    return *sum == n / 2 && bins[0] == n && bins[1] == 32;
}

struct Packed {
    unsigned low : 3, high : 9;
    double wide;
};

static bool arithmetic(queue &q) {
    Shared<float> results(q, 8);
    float *out = results.data;
    q.single_task([=] {
         float3 v(out[1], out[2], out[2]);
         out[0] = length(v) + dot(v, cross(v, float3(1, 0, 0)));
         out[1] = float(half(out[3]) * half(0.5f));
         out[2] = std::abs(std::complex<float>(out[3], out[4]) * std::complex<float>(0, 1));
         out[3] = float(std::exp(std::log(double(out[5])))) + std::floor(sycl::sin(out[7]));
         marray<int, 3> counts(1, 2, 3);
         out[4] = float((counts * 2)[2] + popcount(7u) + clamp(int(out[7]), 0, 5));
         Packed packed;
         packed.low = unsigned(out[6]);
         packed.high = 300;
         Packed copy = packed;
         out[5] = float(copy.low + copy.high);
         out[6] = float2(float4(1, 2, 3, 4).swizzle<3, 2>()).convert<int>()[0];
         assert(out[7] == 7);
     }).wait();
    float wanted[] = {3, 1.5f, 5, 5, 14, 306, 4};
    return std::equal(wanted, wanted + 7, out, [](float a, float b) { return std::fabs(a - b) < 1e-4f; });
}

static bool ordering(queue &q) {
    queue in_order(q.get_context(), q.get_device(), {property::queue::in_order(), property::queue::enable_profiling()});
    std::vector<int> host(n, 3);
    int *device = malloc_device<int>(n, in_order), sum = 0;
    in_order.memcpy(device, host.data(), n * sizeof(int));
    in_order.memset(device, 0, 8 * sizeof(int));
    event doubled = in_order.parallel_for(n, [=](id<1> i) { device[i] *= 2; });
    event copied = q.copy(device, host.data(), n, doubled);
    q.submit([&](handler &h) {
         h.depends_on(copied);
         h.host_task([&] { sum = std::accumulate(host.begin(), host.end(), 0); });
     }).wait();
    free(device, in_order);
    return sum == 6 * (n - 8) && doubled.get_profiling_info<info::event_profiling::command_end>() > 0;
}

static bool buffers(queue &q) {
    buffer<int> whole{range<1>(n)};
    buffer<int> half(whole, id<1>(n / 2), range<1>(n / 2));
    q.submit([&](handler &h) { h.fill(accessor(whole, h, write_only, no_init), 1); });
    q.submit([&](handler &h) {
        accessor some(whole, h, range<1>(16), id<1>(4));
        h.parallel_for(16, [=](id<1> i) { some[i] += 4; });
    });
    q.submit([&](handler &h) {
        accessor later(half, h);
        h.parallel_for(n / 2, [=](id<1> i) { later[i] *= 3; });
    });
    host_accessor seen(whole, read_only);
    return seen[3] == 1 && seen[4] == 5 && seen[19] == 5 && seen[n / 2 - 1] == 1 && seen[n - 1] == 3;
}

#define CASE(name) {#name, name}

int main(int count, char **arguments) {
    std::pair<std::string, bool (*)(queue &)> cases[] = {
        CASE(reductions),     CASE(custom_reduction), CASE(sub_groups), CASE(joint_algorithms),
        CASE(specialization), CASE(streams),          CASE(tiles),      CASE(hierarchy),        CASE(atomics),
        CASE(arithmetic),     CASE(ordering),         CASE(buffers),
    };
    queue q;
    for (auto &[name, run] : cases)
        if (count == 1 || name == arguments[1]) {
            std::printf("%s: %s\n", name.c_str(), run(q) ? "right" : "WRONG");
            std::fflush(stdout);
        }
}
