#pragma once

#include <span>

#include "analysis/memory/evaluation.h"

namespace tidemark {

/// Which runs touch which lifetimes. A recomputed storage has several lifetimes, and a run reads the latest.
class Uses {
public:
    Uses(const Step& step, const Schedule& schedule);

    const Step& step;
    const Schedule& schedule;

    int runs() const { return static_cast<int>(schedule.runs.size()); }
    const Kernel& kernel(int run) const { return step.kernels[schedule.runs[run].kernel]; }
    const Storage& storage(int lifetime) const { return step.storages[schedule.lifetimes[lifetime].storage]; }

    /// "forward", "recomputed", "backward" or "update".
    std::string_view phaseLabel(int run) const;
    /// "layers.3.mlp.up_proj: mm"
    std::string label(int run) const;

    /// Lifetimes, parallel to the kernel's `reads`.
    std::span<const int> reads(int run) const { return slice(touched_, bounds_, 2 * run); }
    /// Lifetimes, parallel to the kernel's `outputs`.
    std::span<const int> outputs(int run) const { return slice(touched_, bounds_, 2 * run + 1); }
    /// Whether the run changes this one of its reads in place.
    bool changes(int run, int lifetime) const;
    /// What the run takes from this one of its reads: no more than it moves in all, if it reads a part.
    Bytes bytesRead(int run, int lifetime) const;

    /// Runs, in order.
    std::span<const int> readers(int lifetime) const { return slice(readers_, firstReader_, lifetime); }
    /// The run that allocates it; -1 if it is there before the step.
    int maker(int lifetime) const { return makers_[lifetime]; }
    /// Whether its values matter after this run: to a later reader, to autograd, or to the caller.
    bool neededAfter(int lifetime, int run) const;

private:
    static std::span<const int> slice(const std::vector<int>& items, const std::vector<int>& bounds, int index) {
        return {items.data() + bounds[index], items.data() + bounds[index + 1]};
    }

    std::vector<int> touched_, bounds_;
    std::vector<int> readers_, firstReader_;
    std::vector<int> makers_;
    Table<StorageId, char> returned_;
};

}  // namespace tidemark
