#include "analysis/memory/replay.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace tidemark {

Replay::Replay(const Step& step)
    : step_(step),
      copy_(step.storages.size(), -1),
      drops_(step.forward.end, Drop::No),
      dropGenerators_(step.forward.end, -1) {
    if (step.compilation) buffers_.emplace(step, *step.compilation);
}

const Schedule& Replay::run(const BoundPlan& plan, const Window& window) {
    return buffers_ ? replay(dropsUnderCompile(step_, plan, window.forward), window) : replay(plan, window);
}

const Schedule& Replay::replay(const BoundPlan& plan, const Window& window) {
    window_ = window;
    schedule_.runs.clear();
    schedule_.lifetimes.clear();
    late_.clear();
    nextKernel_ = window.backward.begin;
    openFrames(plan);
    runForward(plan);
    if (!buffers_) holdUnusedSaves(plan);
    const bool severalRounds = window.forward.overlaps(window.backward);
    if (severalRounds) setLateAside();
    passStarts_.clear();
    for (const Range pass : step_.backwardPasses)
        runBackward({std::max(pass.begin, window.backward.begin), std::min(pass.end, window.backward.end)});
    if (severalRounds) {
        emitUntil(window.forward.end);
        placeLate();
    }
    if (buffers_) {
        buffers_->place(schedule_, window.forward);
    } else {
        holdInputsOfUnneeded(plan);
    }

    for (Lifetime& lifetime : schedule_.lifetimes) {
        lifetime.last = std::min(lifetime.last, latestRun());
        if (lifetime.storage) copy_[lifetime.storage] = -1;
        if (lifetime.category != Category::Temporaries) continue;
        const auto nextPass = std::ranges::upper_bound(passStarts_, lifetime.first);
        if (nextPass != passStarts_.end() && lifetime.last >= *nextPass) lifetime.category = Category::Saved;
    }
    for (const int kernel : plan.dropped) {
        drops_[kernel] = Drop::No;
        dropGenerators_[kernel] = -1;
    }
    return schedule_;
}

void Replay::openFrames(const BoundPlan& plan) {
    frames_.clear();
    frameOfSave_.assign(window_.saves.size(), -1);
    for (const BoundPlan::Region& region : plan.regions) {
        const int index = static_cast<int>(frames_.size());
        Frame frame{&region,
                    kernelsOf(step_, region),
                    {step_.calls[region.members.front()].saves.begin, step_.calls[region.members.back()].saves.end}};
        frame.stop = frame.kernels.begin;
        frame.parent = index - 1;
        while (frame.parent >= 0 && !frames_[frame.parent].kernels.contains(frame.kernels))
            frame.parent = frames_[frame.parent].parent;
        // Entering a nested region saves its inputs, so the outer one runs at least that far.
        if (frame.parent >= 0) frames_[frame.parent].stop = frame.kernels.begin;
        for (int save = frame.saves.end - 1; save >= frame.saves.begin; --save) {
            frameOfSave_[save - window_.saves.begin] = index;
            if (!step_.saves[save].use.empty()) frame.lastNeed = save;
        }
        frames_.push_back(frame);
    }
    if (frames_.empty()) return;
    for (int save = window_.saves.begin; save < window_.saves.end; ++save) {
        const int owner = frameOfSave_[save - window_.saves.begin];
        if (owner >= 0) frames_[owner].stop = std::max(frames_[owner].stop, step_.saves[save].after);
    }
}

void Replay::startCopy(StorageId storage, Category category, int first, int last) {
    copy_[storage] = static_cast<int>(schedule_.lifetimes.size());
    schedule_.lifetimes.push_back({storage, category, step_.storages[storage].bytes, first, last});
}

void Replay::holdUntil(StorageId storage, int run) {
    if (copy_[storage] >= 0) {
        int& last = schedule_.lifetimes[copy_[storage]].last;
        last = std::max(last, run);
    } else if (step_.storages[storage].role == StorageRole::Activation) {
        startCopy(storage, Category::Saved, 0, run);
    }
}

/// Starts the lifetimes of all forward stretches as if no repeat came between them, and runs the first.
void Replay::runForward(const BoundPlan& plan) {
    const Range forward = window_.forward;
    for (int kernel = forward.begin; kernel < forward.end; ++kernel) {
        if (kernel < window_.backward.begin) schedule_.runs.push_back({kernel, false});
        for (const StorageId output : step_.kernels[kernel].outputs) {
            const Storage& storage = step_.storages[output];
            if (storage.role != StorageRole::Activation) continue;
            startCopy(output, Category::Temporaries, kernel - forward.begin,
                      std::min(storage.lastUse, forward.end - 1) - forward.begin);
        }
    }
    const auto holdGenerator = [&](Range kernels) {
        schedule_.lifetimes.push_back({{},
                                       Category::Saved,
                                       step_.regionOverhead,
                                       kernels.begin - forward.begin,
                                       kernels.end - 1 - forward.begin});
        return static_cast<int>(schedule_.lifetimes.size()) - 1;
    };
    for (const int kernel : plan.dropped) {
        drops_[kernel] = Drop::Pending;
        if (step_.regionOverhead == 0) continue;
        forKernelAndWriters(step_, kernel, [&](int part) {
            if (step_.kernels[part].random && dropGenerators_[kernel] < 0)
                dropGenerators_[kernel] = holdGenerator({part, part + 1});
        });
    }
    for (Frame& frame : frames_) {
        if (step_.regionOverhead > 0) frame.generator = holdGenerator(frame.kernels);
    }
}

void Replay::setLateAside() {
    for (int index = 0; index < std::ssize(schedule_.lifetimes); ++index) {
        Lifetime& lifetime = schedule_.lifetimes[index];
        if (lifetime.last <= latestRun()) continue;
        late_.push_back({index, lifetime.first, lifetime.last});
        lifetime.last = latestRun();
    }
}

void Replay::placeLate() {
    std::vector<int>& runOf = scratch_;
    runOf.clear();
    for (int run = 0; run <= latestRun(); ++run) {
        if (!schedule_.runs[run].repeat) runOf.push_back(run);
    }
    for (const Late& late : late_) {
        Lifetime& lifetime = schedule_.lifetimes[late.lifetime];
        lifetime.first = runOf[late.first];
        lifetime.last = std::max(lifetime.last, late.last < std::ssize(runOf) ? runOf[late.last] : latestRun());
    }
}

void Replay::runBackward(Range pass) {
    emitUntil(pass.begin);
    passStarts_.push_back(latestRun() + 1);
    for (int last = window_.saves.end - 1; last >= window_.saves.begin;) {
        const Range use = step_.saves[last].use;
        int first = last;
        while (first > window_.saves.begin && step_.saves[first - 1].use == use) --first;
        if (!use.empty() && (step_.backwardPasses.size() == 1 || pass.contains(use))) runNode(first, last);
        last = first - 1;
    }
    emitUntil(pass.end);
    // Later forward code still refers to the tensors that it made itself, not to this pass's copies of them.
    for (const Late& late : late_) {
        const StorageId storage = schedule_.lifetimes[late.lifetime].storage;
        if (storage && late.last >= pass.end) copy_[storage] = late.lifetime;
    }
}

void Replay::emitUntil(int kernel) {
    for (; nextKernel_ < kernel; ++nextKernel_) schedule_.runs.push_back({nextKernel_, false});
}

template <class Visit>
void Replay::forEachInput(const Frame& frame, Visit visit) const {
    for (const CallId member : frame.region->members) {
        for (const StorageId input : step_.calls[member].inputs) {
            if (step_.storages[input].creator < frame.kernels.begin) visit(input);
        }
    }
}

/// A branch that backward never enters holds its saves until it dies, or what a plan has put in their place.
void Replay::holdUnusedSaves(const BoundPlan& plan) {
    const Range forward = window_.forward;
    std::vector<int>& recipeEnd = scratch_;
    recipeEnd.clear();
    const auto hold = [&](StorageId storage, int run) {
        const int creator = step_.storages[storage].creator;
        if (!forward.contains(creator)) return;
        if (drops_[creator] == Drop::No) return holdUntil(storage, run);
        recipeEnd.resize(forward.size(), -1);
        recipeEnd[creator - forward.begin] = std::max(recipeEnd[creator - forward.begin], run);
    };
    for (int save = window_.saves.begin; save < window_.saves.end; ++save) {
        const int until = step_.saves[save].unusedUntil;
        if (until < 0) continue;
        const int run = until < step_.forward.end ? std::min(until, forward.end - 1) - forward.begin
                                                  : std::numeric_limits<int>::max();
        int owner = frameOfSave_[save - window_.saves.begin];
        if (owner < 0) {
            hold(step_.saves[save].storage, run);
            continue;
        }
        while (frames_[owner].parent >= 0) owner = frames_[owner].parent;
        forEachInput(frames_[owner], [&](StorageId input) { hold(input, run); });
        for (const int kept : frames_[owner].region->kept) {
            for (const StorageId output : step_.kernels[kept].outputs) hold(output, run);
        }
    }
    if (recipeEnd.empty()) return;
    for (const int kernel : std::views::reverse(plan.dropped)) {
        const int run = recipeEnd[kernel - forward.begin];
        if (run >= 0) forRecipeInputs(step_, kernel, [&](StorageId input) { hold(input, run); });
    }
}

void Replay::runNode(int firstSave, int lastSave) {
    const Range use = step_.saves[firstSave].use;
    emitUntil(use.begin);
    const int owner = frameOfSave_[firstSave - window_.saves.begin];
    if (owner >= 0) {
        repeat(owner);
    } else {
        for (int save = firstSave; save <= lastSave; ++save) rematerialize(step_.saves[save].storage);
    }
    emitUntil(use.end);
    const int end = latestRun();
    for (int save = firstSave; save <= lastSave; ++save) holdUntil(step_.saves[save].storage, end);

    for (int index = owner; index >= 0 && frames_[index].lastNeed == firstSave; index = frames_[index].parent) {
        const Frame& frame = frames_[index];
        if (frame.generator >= 0) schedule_.lifetimes[frame.generator].last = end;
        if (frame.parent < 0) forEachInput(frame, [&](StorageId input) { holdUntil(input, end); });
    }
}

void Replay::repeat(int index) {
    Frame& frame = frames_[index];
    if (frame.repeated) return;
    frame.repeated = true;
    if (frame.parent >= 0) {
        repeat(frame.parent);
    } else {
        forEachInput(frame, [&](StorageId input) { rematerialize(input); });
    }
    const auto isKept = [&](int kernel) { return std::ranges::binary_search(frame.region->kept, kernel); };
    std::vector<int>& runOf = scratch_;
    runOf.clear();
    for (int kernel = frame.kernels.begin; kernel < frame.stop; ++kernel) {
        if (!isKept(kernel)) schedule_.runs.push_back({kernel, true});
        runOf.push_back(latestRun());
    }
    for (int kernel = frame.kernels.begin; kernel < frame.stop; ++kernel) {
        const bool kept = isKept(kernel);
        for (const StorageId output : step_.kernels[kernel].outputs) {
            const Storage& storage = step_.storages[output];
            const int lastUse = storage.role == StorageRole::Activation ? storage.lastUse : storage.lastForwardUse;
            if (lastUse < 0) continue;
            const int last = runOf[std::min(lastUse, frame.stop - 1) - frame.kernels.begin];
            if (kept) {
                holdUntil(output, last);
            } else {
                startCopy(output, Category::Recomputed, runOf[kernel - frame.kernels.begin], last);
            }
        }
    }
    forEachInput(frame, [&](StorageId input) { holdUntil(input, latestRun()); });
    for (const int kept : frame.region->kept) {
        if (kept < frame.stop) continue;
        for (const StorageId output : step_.kernels[kept].outputs) holdUntil(output, latestRun());
    }
}

/// Depth first, without recursion: a chain of dropped kernels can be as long as the model.
void Replay::rematerialize(StorageId storage) {
    std::vector<int>& stack = scratch_;
    stack.clear();
    const auto want = [&](StorageId wanted) {
        const int creator = step_.storages[wanted].creator;
        if (window_.forward.contains(creator) && drops_[creator] == Drop::Pending) stack.push_back(creator);
    };
    want(storage);
    while (!stack.empty()) {
        const int kernel = stack.back();
        if (drops_[kernel] == Drop::Pending) {
            drops_[kernel] = Drop::Open;
            const auto before = std::ssize(stack);
            forRecipeInputs(step_, kernel, want);
            std::reverse(stack.begin() + before, stack.end());
            continue;
        }
        stack.pop_back();
        if (drops_[kernel] == Drop::Open) repeatDropped(kernel);
    }
}

void Replay::repeatDropped(int kernel) {
    drops_[kernel] = Drop::Done;
    const int first = latestRun() + 1;
    forKernelAndWriters(step_, kernel, [&](int part) { schedule_.runs.push_back({part, true, true}); });
    for (const StorageId output : step_.kernels[kernel].outputs)
        startCopy(output, Category::Recomputed, first, latestRun());
    forRecipeInputs(step_, kernel, [&](StorageId input) { holdUntil(input, latestRun()); });
    if (dropGenerators_[kernel] >= 0) schedule_.lifetimes[dropGenerators_[kernel]].last = latestRun();
}

/// A dropped kernel that backward never asks for still holds its inputs for as long as its outputs live.
void Replay::holdInputsOfUnneeded(const BoundPlan& plan) {
    const auto isUnneeded = [&](int kernel) {
        return window_.forward.contains(kernel) && drops_[kernel] == Drop::Pending;
    };
    if (std::ranges::none_of(plan.dropped, isUnneeded)) return;
    std::vector<int>& recipeEnd = scratch_;
    recipeEnd.assign(window_.forward.size(), 0);
    for (const int kernel : std::views::reverse(plan.dropped)) {
        if (!isUnneeded(kernel)) continue;
        int end = recipeEnd[kernel - window_.forward.begin];
        for (const StorageId output : step_.kernels[kernel].outputs)
            end = std::max(end, schedule_.lifetimes[copy_[output]].last);
        forRecipeInputs(step_, kernel, [&](StorageId input) {
            const int creator = step_.storages[input].creator;
            if (!window_.forward.contains(creator)) return;
            if (drops_[creator] == Drop::No) {
                holdUntil(input, end);
            } else {
                recipeEnd[creator - window_.forward.begin] = std::max(recipeEnd[creator - window_.forward.begin], end);
            }
        });
    }
}

}  // namespace tidemark
