// The epilogue: what makes C of a kernel's sums, and where it goes.
//
// By default that is a plain store. If SCALED it is alpha times the sum plus beta times C's old value, and if BIASED
// the ACTIVATION of the sum plus its column's bias. A kernel that has only a part of each sum stores it as a PARTIAL,
// plainly and unrounded, and add_parts.cuh applies the real epilogue.
#pragma once
#include "operands.cuh"

enum Kind { PLAIN, PARTIAL, SCALED, BIASED };
enum Activation { NONE, RELU, GELU, GELU_TANH, SWIGLU };

#ifndef EPILOGUE
#define EPILOGUE PLAIN
#endif
#ifndef ACTIVATION
#define ACTIVATION NONE
#endif

// A gated C has half as many columns as B: each comes from a sum of the left half and one of the right.
constexpr bool GATED = ACTIVATION == SWIGLU;

template <bool IS_PARTIAL> struct Stored { using Type = TC; };
template <> struct Stored<true> { using Type = Sum; };
using Result = Stored<EPILOGUE == PARTIAL>::Type;

// The tensor cores wait while an epilogue runs, so float32 takes the special function unit's own instructions.
DEVICE float two_to_the(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
DEVICE float reciprocal(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
DEVICE double two_to_the(double x) { return exp2(x); }
DEVICE double reciprocal(double x) { return 1 / x; }

template <class Real> DEVICE Real relu(Real z) { return z < 0 ? 0 : z; }  // unlike fmax, this keeps a NaN

DEVICE double gelu(double z) { return z / 2 * (1 + erf(z * 0.7071067811865476)); }

// The normal distribution's tail past x is 2 to the power of a polynomial, which is fitted to hold it within 2.3u.
DEVICE float gelu(float z) {
    const float x = fminf(fabsf(z), 14);
    float power = 1.77581642e-05f;
    const float coefficients[] = {-6.47778448e-4f, 7.7240942e-3f, -0.05292679f, -0.459082723f, -1.15111685f, -1};
    for (float next : coefficients) power = power * x + next;
    return relu(z) - x * two_to_the(power);
}

// Both tanh's GELU and silu are z times a logistic curve.
template <class Real> DEVICE Real activated(Real z) {
    constexpr double SLOPE = -1.4426950408889634, OF_GELU = 1.5957691216057308 * SLOPE;
    if (ACTIVATION == NONE || ACTIVATION == RELU) return ACTIVATION == RELU ? relu(z) : z;
    if (ACTIVATION == GELU) return gelu(z);
    const Real factor = GATED ? Real(SLOPE) : Real(OF_GELU) + Real(0.044715 * OF_GELU) * z * z;
    return z * reciprocal(1 + two_to_the(z * factor));
}

struct Place {
    int row, column;
};

// A window of C, which ends where C does. It starts as the first matrix of the batch, and the others follow it.
template <class Number> struct EpilogueOf {
    Result* c;
    const Result *bias, *gated_bias;
    int ld, rows, columns;
    Number alpha, beta;

    DEVICE EpilogueOf from(unsigned batch, int top, int left) const {
        Result* corner = c + (size_t(batch) * rows + top) * ld + left;
        return {corner, bias + left, gated_bias + left, ld, rows - top, columns - left, alpha, beta};
    }

    DEVICE EpilogueOf from(int top, int left) const { return from(0, top, left); }

    DEVICE EpilogueOf up_to(int most_rows, int most_columns) const {
        return {c, bias, gated_bias, ld, min(rows, most_rows), min(columns, most_columns), alpha, beta};
    }

    // For a kernel that knows that none of its columns is past the edge. It spares a test of each.
    DEVICE EpilogueOf in_all_columns() const { return {c, bias, gated_bias, ld, rows, 0x7fffffff, alpha, beta}; }

    DEVICE bool has(Place place) const { return place.row < rows && place.column < columns; }
    DEVICE Result* at(Place place) const { return c + (long long)place.row * ld + place.column; }
    DEVICE bool reads_c() const { return EPILOGUE == SCALED && beta != Number(0); }  // or else it may be NaN

    // Whether every row starts on a multiple of COUNT elements, and ends on one.
    template <int COUNT> DEVICE bool is_in_runs() const {
        return (size_t(c) / sizeof(Result) | ld | columns) % COUNT == 0;
    }

    DEVICE Number old(Place place) const { return reads_c() && has(place) ? Number(*at(place)) : Number(0); }

    DEVICE Number finished(Number sum, Number old, int column, Number gated = Number(0)) const {
        if constexpr (EPILOGUE == SCALED) return alpha * sum + beta * old;
        if constexpr (EPILOGUE == BIASED) {
            const auto of = [&](const Result* bias) { return column < columns ? Number(bias[column]) : 0; };
            return GATED ? activated(sum + of(bias)) * (gated + of(gated_bias)) : activated(sum + of(bias));
        }
        return sum;
    }

    // Turns COUNT sums into C's values. Sum i belongs at where(i), and if GATED its partner is sum i + COUNT.
    // All the loads come before any store, so that they are in flight together.
    template <int COUNT, int IN_A_RUN = 1, class Where> DEVICE void finish(Number* sums, Where where) const {
#pragma unroll
        for (int i = 0; i < COUNT; i += IN_A_RUN) {
            Run<Result, IN_A_RUN> olds = {};
            if (reads_c() && has(where(i))) olds = *reinterpret_cast<Run<Result, IN_A_RUN>*>(at(where(i)));
#pragma unroll
            for (int j = i; j < i + IN_A_RUN; j++)
                sums[j] = finished(sums[j], Number(olds.at[j - i]), where(j).column, sums[j + GATED * COUNT]);
        }
    }

    // Finishes them, and stores them in runs of IN_A_RUN, which the window must be in.
    template <int COUNT, int IN_A_RUN = 1, class Where> DEVICE void store(Number* sums, Where where) const {
        finish<COUNT, IN_A_RUN>(sums, where);
#pragma unroll
        for (int i = 0; i < COUNT; i += IN_A_RUN) {
            Run<Result, IN_A_RUN> run;
#pragma unroll
            for (int j = 0; j < IN_A_RUN; j++) run.at[j] = Result(sums[i + j]);
            if (has(where(i))) *reinterpret_cast<Run<Result, IN_A_RUN>*>(at(where(i))) = run;
        }
    }

    DEVICE void store(Number sum, Place place) const {
        store<1>(&sum, [&](int) { return place; });
    }

    // Has the caches fetch what `finish` will read of a block of C. A thread takes every `threads`-th cache line.
    template <int HEIGHT, int WIDTH> DEVICE void prefetch(int thread, int threads) const {
        constexpr int IN_A_LINE = 128 / sizeof(Result), IN_A_ROW = (WIDTH - 1) / IN_A_LINE + 1;
        if (EPILOGUE == BIASED && thread * IN_A_LINE < min(WIDTH, columns))
            for (int half = 0; half <= GATED; half++)
                asm volatile("prefetch.global.L1 [%0];" ::"l"((half ? gated_bias : bias) + thread * IN_A_LINE));
        if (!reads_c()) return;
#pragma unroll 1
        for (int i = thread; i < HEIGHT * IN_A_ROW; i += threads)
            if (const Place place{i / IN_A_ROW, i % IN_A_ROW * IN_A_LINE}; has(place))
                asm volatile("prefetch.global.L2 [%0];" ::"l"(at(place)));
    }
};

// A template, so that a type is asked only for the arithmetic that its epilogue has.
using Epilogue = EpilogueOf<Sum>;
