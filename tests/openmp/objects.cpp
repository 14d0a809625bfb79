// C++ objects: members through `this`, lambdas, global constructors, and a region at exit.
#include "device.h"

// Whether the device may share the host's memory, because the compiler does not attach every pointer.
#if !defined __clang__ && __GNUC__ < 14 && !defined FOR_GPU
constexpr bool may_share_memory = true;
#else
constexpr bool may_share_memory = false;
#endif

class Samples {
public:
    explicit Samples(int count) : count(count), values(new int[count]()) {
#pragma omp target enter data map(to : this[0 : 1], values[0 : count])
    }

    void add(int term) {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < count; i++)
            values[i] += term * i;
    }

    // This runs among the exit handlers.
    ~Samples() {
        add(1);
        CHECK(may_share_memory || values[count - 1] == 0);
#pragma omp target exit data map(from : values[0 : count]) map(delete : this[0 : 1])
        CHECK(values[count - 1] == 4 * (count - 1));
    }

private:
    int count, *values;
};

#ifdef __clang__
#pragma omp declare target
struct Constructed {
    int value;
    Constructed() { *(volatile int *)&value = 41; }
} constructed;
#pragma omp end declare target

template <typename Body> static void offload(Body body) {
#pragma omp target
    body();
}

static void lambdas_and_constructors() {
    int result = 0, term = 1;
#pragma omp target data map(tofrom : result)
    {
        offload([&result, term] { result = constructed.value + term; });
        CHECK(result == 0);
    }
    CHECK(result == 42);
}
#endif

#if __clang_major__ >= 22 // 19 does not register virtual tables
#pragma omp declare target
int strokes;
struct Shape {
    virtual void draw() { strokes += 1; }
};
struct Square : Shape {
    void draw() override { strokes += 4; }
};
__attribute__((noinline)) void draw(Shape &shape) { shape.draw(); }
#pragma omp end declare target

static void virtual_call_on_a_mapped_object() {
    Square square;
#pragma clang diagnostic ignored "-Wopenmp-mapping"
#pragma omp target map(tofrom : square)
    draw(square);
    CHECK(strokes == 0);
    draw(square);
    draw(square);
    CHECK(strokes == 8);
#pragma omp target update from(strokes)
    CHECK(strokes == 4);
}
#endif

int main() {
    may_share_memory ? check_that_regions_run_on_a_device() : check_that_regions_run_in_device_memory();
    static Samples samples(500);
    samples.add(3);
#ifdef __clang__
    lambdas_and_constructors();
#endif
#if __clang_major__ >= 22
    virtual_call_on_a_mapped_object();
#endif
    return 0;
}
