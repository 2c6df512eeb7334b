// One kernel with a strided store, one with a bank conflict, and one that is never launched.
#include <sycl/sycl.hpp>

int main(int argc, char **) {
    sycl::queue queue;
    int *cells = sycl::malloc_shared<int>(8192, queue);
    queue.parallel_for(1024, [=](sycl::id<1> i) {
        cells[8 * i] = 1;
    }).wait();
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int, 2> tile({32, 32}, handler);
        handler.parallel_for(sycl::nd_range<2>({32, 32}, {32, 32}), [=](sycl::nd_item<2> item) {
            int x = item.get_local_id(1), y = item.get_local_id(0);
            tile[y][x] = x;
            sycl::group_barrier(item.get_group());
            cells[32 * y + x] = tile[x][y];
        });
    }).wait();
    if (argc > 1)
        queue.single_task([=] {
            cells[0] = 2;
        }).wait();
    sycl::free(cells, queue);
}
