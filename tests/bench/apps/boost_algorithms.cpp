// Times Boost.Compute's algorithms, and checks them against the standard library's.
// Usage: boost_algorithms first|steady
#define CL_TARGET_OPENCL_VERSION 300
#include <boost/compute.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>

namespace compute = boost::compute;
using compute::lambda::_1;

static bool is_first_run;

// Prints the median time of the later half of the repeats.
template <class Work, class Check> static void row(const char *name, Work work, Check is_right)
{
    using Clock = std::chrono::steady_clock;
    std::vector<double> times;
    do {
        auto start = Clock::now();
        work();
        compute::system::finish();
        times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    } while (!is_first_run && (times.size() < 4 || std::accumulate(times.begin() + 1, times.end(), 0.0) < 2));
    if (!is_right()) {
        std::fprintf(stderr, "%s gave a wrong result\n", name);
        std::exit(1);
    }
    times.erase(times.begin(), times.begin() + times.size() / 2);
    std::sort(times.begin(), times.end());
    std::printf("ROW %s %g\n", name, times[times.size() / 2]);
}

int main(int count, char **words)
{
    is_first_run = count == 2 && words[1] == std::string("first");
    std::vector<int> numbers(std::getenv("CLBENCH_GPU") ? 1 << 25 : 1 << 22);
    std::mt19937 random(1);
    for (int &number : numbers)
        number = random() % 101 - 50;
    compute::vector<int> in(numbers), out(numbers.size());
    auto wanted = numbers;
    auto out_starts_as_wanted = [&] {
        std::vector<int> got(wanted.size());
        compute::copy_n(out.begin(), got.size(), got.begin());
        return got == wanted;
    };

    int sum;
    row("reduce", [&] { compute::reduce(in.begin(), in.end(), &sum); },
        [&] { return sum == std::accumulate(numbers.begin(), numbers.end(), 0); });

    size_t positives;
    auto is_positive = [](int number) { return number > 0; };
    row("count_if", [&] { positives = compute::count_if(in.begin(), in.end(), _1 > 0); },
        [&] { return positives == size_t(std::count_if(numbers.begin(), numbers.end(), is_positive)); });

    int lowest;
    row("min_element", [&] { lowest = *compute::min_element(in.begin(), in.end()); }, [&] { return lowest == -50; });

    std::partial_sum(numbers.begin(), numbers.end(), wanted.begin());
    row("scan", [&] { compute::inclusive_scan(in.begin(), in.end(), out.begin()); }, out_starts_as_wanted);

    std::transform(numbers.begin(), numbers.end(), wanted.begin(), [](int number) { return number * number + 3; });
    row("transform", [&] { compute::transform(in.begin(), in.end(), out.begin(), _1 * _1 + 3); }, out_starts_as_wanted);

    wanted.erase(std::copy_if(numbers.begin(), numbers.end(), wanted.begin(), is_positive), wanted.end());
    row("copy_if", [&] { compute::copy_if(in.begin(), in.end(), out.begin(), _1 > 0); }, out_starts_as_wanted);

    wanted = numbers;
    std::sort(wanted.begin(), wanted.end());
    auto sort = [&] {
        compute::copy(in.begin(), in.end(), out.begin());
        compute::sort(out.begin(), out.end());
    };
    row("sort", sort, out_starts_as_wanted);
}
