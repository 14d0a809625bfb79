// A right program whose control flow is hard to rewrite: it must give no finding, and its own results.
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static long by_table(const long *values, int kind)
{
    long sum = 0;
    switch (kind % 7) {
    case 0: sum += values[0]; [[fallthrough]];
    case 1: sum += values[1]; [[fallthrough]];
    case 2: sum ^= values[2]; break;
    case 3: sum -= values[3]; [[fallthrough]];
    case 4: sum += 2 * values[4]; break;
    case 5: throw std::runtime_error(std::string(40 + kind, 'x'));
    }
    return sum;
}

static long work()
{
    std::map<std::string, long> totals;
    for (int round = 0; round < 30; round++) {
        std::vector<long> values(50 + round, round);
        long *data = values.data(), count = values.size(), sum = 0;
#pragma omp target teams distribute parallel for map(data[0:count]) reduction(+ : sum)
        for (long i = 0; i < count; i++)
            sum += data[i] += i * i;
        try {
            totals[std::string(20 + round % 3, 'k')] += sum + by_table(data, round);
        } catch (const std::exception &error) {
            totals[error.what()]++;
        }
    }
    try {
        char *volatile block = new char[size_t(1) << 48];
        delete[] block;
    } catch (const std::bad_alloc &) {
        totals["too large"]++;
    }
    long total = 0;
    for (auto &[name, value] : totals)
        total += name.size() * value;
    return total;
}

int main()
{
    long other = 0;
    std::thread thread([&] { other = work(); });
    long own = work();
    thread.join();
    printf("%ld %ld\n", own, other);
}
