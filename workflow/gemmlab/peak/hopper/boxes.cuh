// Matrices that the copy engine reads and writes where they lie, in boxes that are 128 bytes wide.
//
// It swizzles a box as packing.cuh does, reads zeros past the matrix's edges, and writes nothing there.
#pragma once
#include "packing.cuh"
#include "wgmma.cuh"

// Where a batch of matrices is, its sizes, and those of a box.
struct alignas(64) TensorMap {
    char opaque[128];

    DEVICE void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

    // To this block, or to the same place and the same barrier in several BLOCKS of a cluster, whose bits are set in
    // `sharers`. What is read only ONCE is marked to leave the L2 cache first, so that it pushes nothing else out.
    template <int BLOCKS, bool ONCE>
    DEVICE void load_async(unsigned to, int batch, int row, int column, unsigned barrier, short sharers = 0b11) const {
#define LOAD(qualifiers, operands) \
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;\n" \
                 "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" qualifiers \
                 " [%0], [%1, {%2, %3, %6}], [%4]" operands "; }" \
                 ::"r"(to), "l"(this), "r"(column), "r"(row), "r"(barrier), "h"(sharers), "r"(batch) : "memory")
        if (BLOCKS == 1 && ONCE) LOAD(".L2::cache_hint", ", policy");
        else if (BLOCKS == 1) LOAD("", "");
        else if (ONCE) LOAD(".multicast::cluster.L2::cache_hint", ", %5, policy");
        else LOAD(".multicast::cluster", ", %5");
#undef LOAD
    }

    DEVICE void store_async(unsigned from, int batch, int row, int column) const {
        asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %4}], [%3];"
                     "cp.async.bulk.commit_group;" ::"l"(this), "r"(column), "r"(row), "r"(from), "r"(batch)
                     : "memory");
    }
};

// Waits until all but the last PENDING of this thread's stores have read their boxes.
template <int PENDING> DEVICE void stores_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

constexpr int BOX = 64, BOX_BYTES = BOX * LINE_BYTES;

// The copy engine is slow to fill in zeros. So a run of `count` lines that overhangs the last of all `lines` moves
// back, as far as stays aligned, and some of C is computed and stored twice. Not so a C that is read.
DEVICE int moved_back(int first, int count, int lines) {
    return EPILOGUE == SCALED ? first : max(0, min(first, ((lines - 1) | 7) - (count - 1)));
}

// A or B, in boxes of 64 lines by 64 of k. If its memory runs along k, two boxes arrive as a panel. If it runs
// ACROSS the lines, as in a row-major B, each arrives transposed, and the tensor cores are told so.
template <bool ACROSS, bool ONCE = false> struct Operand {
    const TensorMap& map;
    short sharers = 0b11;

    template <int BLOCKS> DEVICE void load_async(unsigned to, int batch, int line, int p, unsigned barrier) const {
        map.load_async<BLOCKS, ONCE>(to, batch, ACROSS ? p : line, ACROSS ? line : p, barrier, sharers);
    }

    // The boxes that follow one another from `address`, starting at `p` of their k.
    DEVICE static Descriptor describe(unsigned address, int p) {
        return Descriptor(address, ACROSS ? BOX_BYTES : 0) + p * (ACROSS ? LINE_BYTES : LINE_BYTES / BOX);
    }
};
