#pragma once

#include <array>
#include <vector>

#include "analysis/step/step.h"

namespace tidemark {

/// The bands of the timeline, bottom first. Inputs count as saved activations.
enum class Category : std::uint8_t { Weights, OptimizerState, Gradients, Saved, Recomputed, Temporaries };
inline constexpr int categoryCount = 6;
using CategoryBytes = std::array<Bytes, categoryCount>;

std::string_view labelOf(Category category);  ///< "Saved activations"

enum class MemorySpace : std::uint8_t { Device, Host };

/// A kernel on the compute lane. It waits for the run before it, and for the side runs that name it.
struct Run {
    int kernel = 0;
    bool repeat = false;      ///< A forward kernel run again.
    bool dropped = false;     ///< By itself, rather than with a region.
    bool byCompiler = false;  ///< A repeat that the compiler makes whatever the plan.
    bool fused = false;       ///< It has no launch of its own: a later run's includes it.
    std::int16_t rank = 0;    ///< Of a pipeline.
};

inline bool recomputes(const Kernel& kernel, Run run) {
    return (run.repeat && !run.byCompiler) || kernel.redone;
}

/// One copy of a storage, alive at the end of runs `first` to `last` inclusive.
struct Lifetime {
    StorageId storage;  ///< None for a region's random-generator state.
    Category category = Category::Temporaries;
    Bytes bytes = 0;
    int first = 0;
    int last = 0;
    MemorySpace space = MemorySpace::Device;
    Range away;    ///< If it is offloaded: the runs during which only the host has it, or else an empty range after 0.
    int rank = 0;  ///< Of a pipeline. It counts only during that rank's runs.

    bool isOffloaded() const { return away.begin > 0; }
    bool isOnDeviceAt(int run) const {
        return space == MemorySpace::Device && first <= run && run <= last && !away.contains(run);
    }
    Bytes bytesIn(MemorySpace where) const { return space == where ? bytes : 0; }

    /// Calls `visit(first, last)` for each stretch of runs that it spends on the device.
    template <class Visit>
    void forEachStay(Visit visit) const {
        if (space != MemorySpace::Device) return;
        if (away.empty()) return visit(first, last);
        visit(first, away.begin - 1);
        visit(away.end, last);
    }
};

/// Kernel runs in order, repeats allowed; what is alive during them; and the work beside them.
struct Schedule {
    std::vector<Run> runs;
    std::vector<Lifetime> lifetimes;
    std::vector<SideRun> sideRuns;
    bool recorded = false;  ///< Its plan needs the package, which watches every kernel of the forward pass.
};

}  // namespace tidemark
