#pragma once

#include <optional>

#include "analysis/memory/compiled_runs.h"
#include "analysis/memory/evaluation.h"

namespace tidemark {

/// Some forward kernels, their saves, and the backward kernels that differentiate them. In a step of several rounds the
/// two ranges overlap, and the only window is the whole step.
struct Window {
    Range forward;
    Range saves;
    Range backward;
};

/// Everything before `Step::update`.
inline Window wholeStep(const Step& step) {
    return {step.forward, {0, static_cast<int>(step.saves.size())}, step.backward};
}

/// Works out what a plan makes PyTorch run again, and how long each activation lives. Reusable, since a planner
/// asks thousands of times.
class Replay {
public:
    explicit Replay(const Step& step);

    /// The runs are the window's kernels in order, with the repeats among the backward ones. The lifetimes
    /// are of activations and generator states only; one from before the window is listed, from run 0, if the
    /// window's backward needs it. The plan must lie within the window. The result lasts until the next call.
    const Schedule& run(const BoundPlan& plan, const Window& window);

private:
    struct Frame {
        const BoundPlan::Region* region = nullptr;
        Range kernels;
        Range saves;
        int parent = -1;
        int stop = 0;        ///< Its second run ends before this kernel.
        int lastNeed = -1;   ///< The save that backward uses last: the region's memory goes with it.
        int generator = -1;  ///< The lifetime of its random state.
        bool repeated = false;
    };

    /// A lifetime that reaches beyond the first forward stretch, by the kernels at its ends, whose runs are not yet
    /// known.
    struct Late {
        int lifetime = 0;
        int first = 0;
        int last = 0;
    };

    enum class Drop : std::uint8_t { No, Pending, Open, Done };

    const Schedule& replay(const BoundPlan& plan, const Window& window);
    void openFrames(const BoundPlan& plan);
    void runForward(const BoundPlan& plan);
    void holdUnusedSaves(const BoundPlan& plan);
    void setLateAside();
    void placeLate();
    void runBackward(Range pass);
    void runNode(int firstSave, int lastSave);
    void emitUntil(int kernel);
    void repeat(int index);
    void rematerialize(StorageId storage);
    void repeatDropped(int kernel);
    void holdInputsOfUnneeded(const BoundPlan& plan);
    void startCopy(StorageId storage, Category category, int first, int last);
    void holdUntil(StorageId storage, int run);
    int latestRun() const { return static_cast<int>(schedule_.runs.size()) - 1; }

    template <class Visit>
    void forEachInput(const Frame& frame, Visit visit) const;

    const Step& step_;
    Window window_;
    Schedule schedule_;
    int nextKernel_ = 0;
    std::vector<int> passStarts_;  ///< The first run of each backward pass.
    std::vector<Late> late_;
    std::vector<Frame> frames_;
    std::vector<int> frameOfSave_;
    Table<StorageId, int> copy_;       ///< The latest lifetime of each storage, or -1.
    std::vector<Drop> drops_;          ///< By kernel.
    std::vector<int> dropGenerators_;  ///< By kernel: the lifetime of a dropped random kernel's generator state.
    std::vector<int> scratch_;
    std::optional<BufferPlanner> buffers_;  ///< Under torch.compile.
};

/// Calls `visit` with a kernel and then with the later ones that change its outputs in place.
template <class Visit>
void forKernelAndWriters(const Step& step, int kernel, Visit visit) {
    visit(kernel);
    for (const StorageId output : step.kernels[kernel].outputs) {
        for (const int writer : step.storages[output].writers) visit(writer);
    }
}

/// Calls `visit` with each storage that those kernels take from other kernels.
template <class Visit>
void forRecipeInputs(const Step& step, int kernel, Visit visit) {
    forKernelAndWriters(step, kernel, [&](int part) {
        for (const StorageId read : step.kernels[part].reads) {
            if (step.storages[read].creator != kernel) visit(read);
        }
    });
}

}  // namespace tidemark
