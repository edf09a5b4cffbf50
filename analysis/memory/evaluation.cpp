#include "analysis/memory/evaluation.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/memory/in_flight.h"
#include "analysis/memory/offload.h"
#include "analysis/memory/ranks.h"
#include "analysis/memory/replay.h"

namespace tidemark {
namespace {

Category categoryOf(StorageRole role) {
    switch (role) {
        case StorageRole::Weight:
            return Category::Weights;
        case StorageRole::Input:
            return Category::Saved;
        case StorageRole::OptimizerState:
            return Category::OptimizerState;
        case StorageRole::Gradient:
            return Category::Gradients;
        default:
            return Category::Temporaries;
    }
}

/// The first run of each kernel.
std::vector<int> firstRuns(const Step& step, const std::vector<Run>& runs) {
    std::vector<int> runOf(step.kernels.size(), 0);
    for (int run = 0; run < std::ssize(runs); ++run) {
        if (!runs[run].repeat) runOf[runs[run].kernel] = run;
    }
    return runOf;
}

/// For a storage that no plan changes.
Lifetime fixedLifetime(const Step& step, StorageId id, const std::vector<int>& runOf, int lastRun) {
    const Storage& storage = step.storages[id];
    int first = storage.creator < 0 ? 0 : runOf[storage.creator];
    if (storage.precedesRepeats && storage.creator > 0) first = std::min(first, runOf[storage.creator - 1] + 1);
    int last = storage.lastUse + 1 == std::ssize(runOf) ? lastRun : std::max(first, runOf[storage.lastUse]);
    if (step.compilation && step.compilation->of(id).overwritten) last = std::max(first, runOf[storage.lastUse] - 1);
    Category category = categoryOf(storage.role);
    if (storage.creator >= 0 && step.kernels[storage.creator].redone && storage.note.empty())
        category = Category::Recomputed;
    // A loop keeps its turns whatever the plan. The loss, a scalar, also lasts through backward.
    if (category == Category::Temporaries && step.isForward(storage.creator) && !storage.shape.empty())
        category = Category::Saved;
    return {id, category, storage.bytes, first, last, storage.onHost ? MemorySpace::Host : MemorySpace::Device};
}

/// The step's side runs among a schedule's runs. Each stands before the repeats that lead up to its kernel, so a
/// recomputation waits for its layer's weights and runs beside the next layer's gather.
std::vector<SideRun> placeSideRuns(const Step& step, const std::vector<int>& runOf) {
    if (step.sideRuns.empty()) return {};
    std::vector<int> placeOf(runOf.size() + 1, 0);
    for (std::size_t kernel = 0; kernel < runOf.size(); ++kernel)
        placeOf[kernel + 1] = std::max(placeOf[kernel], runOf[kernel] + 1);
    std::vector<SideRun> placed = step.sideRuns;
    for (SideRun& side : placed) {
        side.at = placeOf[side.at];
        if (side.before >= 0) side.before = placeOf[side.before];
    }
    return placed;
}

void measureDevice(Evaluation& result) {
    const int count = static_cast<int>(result.schedule.runs.size());
    result.live.assign(count + 1, {});
    const RankStretches stretches(result.schedule.runs);
    for (const Lifetime& lifetime : result.schedule.lifetimes) {
        stretches.forEachStay(lifetime, [&](int first, int last) {
            result.live[first][static_cast<int>(lifetime.category)] += lifetime.bytes;
            result.live[last + 1][static_cast<int>(lifetime.category)] -= lifetime.bytes;
        });
    }
    result.live.pop_back();
    for (int run = 0; run < count; ++run) {
        for (int band = 0; run > 0 && band < categoryCount; ++band)
            result.live[run][band] += result.live[run - 1][band];
        if (const Bytes total = result.totalAt(run); total > result.peakBytes) {
            result.peakBytes = total;
            result.peakRun = run;
        }
    }
}

/// Pinned buffers are kept for the next step, so they count throughout.
Bytes hostPeakOf(const Device& device, const Schedule& schedule) {
    Bytes pinned = 0;
    std::vector<std::pair<int, Bytes>> changes;
    for (const Lifetime& lifetime : schedule.lifetimes) {
        if (lifetime.isOffloaded()) pinned += device.pinnedBytes(lifetime.bytes);
        if (lifetime.space != MemorySpace::Host) continue;
        changes.emplace_back(lifetime.first, lifetime.bytes);
        changes.emplace_back(lifetime.last + 1, -lifetime.bytes);
    }
    std::ranges::sort(changes);
    Bytes alive = 0;
    Bytes peak = 0;
    for (const auto& [run, bytes] : changes) {
        alive += bytes;
        peak = std::max(peak, alive);
    }
    return pinned + peak;
}

void sumFlops(const Step& step, Evaluation& result) {
    const double batches = microBatchesOf(step.setup);
    for (const Run run : result.schedule.runs) {
        const Kernel& kernel = step.kernels[run.kernel];
        const double flops = kernel.matrixFlops * batches;
        if (recomputes(kernel, run)) {
            result.recomputedFlops += flops;
        } else if (kernel.phase == Phase::Forward) {
            result.forwardFlops += flops;
        } else {
            result.backwardFlops += flops;
        }
    }
}

/// A repeat belongs to the phase of the kernel that it runs for.
std::vector<PhaseRuns> phasesOf(const Step& step, const std::vector<Run>& runs) {
    std::vector<PhaseRuns> phases;
    for (int run = 0; run < std::ssize(runs); ++run) {
        if (runs[run].repeat) continue;
        const Phase phase = step.kernels[runs[run].kernel].phase;
        if (phases.empty() || phases.back().phase != phase)
            phases.push_back({phase, {phases.empty() ? 0 : phases.back().runs.end, run}});
        phases.back().runs.end = run + 1;
    }
    if (!phases.empty()) phases.back().runs.end = static_cast<int>(runs.size());
    return phases;
}

}  // namespace

std::string_view labelOf(Category category) {
    static constexpr std::array<std::string_view, categoryCount> labels{
        "Weights", "Optimizer state", "Gradients", "Saved activations", "Recomputed", "Temporaries"};
    return labels[static_cast<std::size_t>(category)];
}

Schedule schedulePlan(const Step& step, const BoundPlan& plan) {
    Schedule schedule = Replay(step).run(plan, wholeStep(step));
    for (int kernel = step.update.begin; kernel < step.update.end; ++kernel) schedule.runs.push_back({kernel, false});
    const std::vector<int> runOf = firstRuns(step, schedule.runs);
    for (const StorageId id : step.storages.ids()) {
        if (step.storages[id].role == StorageRole::Activation) continue;
        schedule.lifetimes.push_back(fixedLifetime(step, id, runOf, static_cast<int>(schedule.runs.size()) - 1));
    }
    schedule.sideRuns = placeSideRuns(step, runOf);
    addOffloads(step, plan, schedule);
    if (step.pipeline) spreadOverRanks(step, schedule);
    schedule.recorded = !step.compilation && !plan.hasOnlyModules();
    return schedule;
}

Schedule scheduleOrder(const Step& step, std::span<const int> order) {
    Schedule schedule;
    std::vector<char> ran(step.kernels.size(), 0);
    Table<StorageId, int> latest(step.storages.size(), -1);
    for (const int index : order) {
        const Kernel& kernel = step.kernels[index];
        const int run = static_cast<int>(schedule.runs.size());
        const bool repeat = std::exchange(ran[index], 1) != 0;
        schedule.runs.push_back({index, repeat});
        for (const StorageId read : kernel.reads) {
            if (latest[read] < 0) continue;
            Lifetime& copy = schedule.lifetimes[latest[read]];
            copy.last = run;
            const bool forBackward = repeat || kernel.phase != Phase::Forward;
            if (forBackward && copy.category == Category::Temporaries &&
                step.storages[read].role == StorageRole::Activation)
                copy.category = Category::Saved;
        }
        for (const StorageId output : kernel.outputs) {
            const Storage& storage = step.storages[output];
            if (storage.role != StorageRole::Activation && storage.role != StorageRole::Temporary) continue;
            latest[output] = static_cast<int>(schedule.lifetimes.size());
            schedule.lifetimes.push_back(
                {output, repeat ? Category::Recomputed : Category::Temporaries, storage.bytes, run, run});
        }
    }
    const std::vector<int> runOf = firstRuns(step, schedule.runs);
    for (const StorageId id : step.storages.ids()) {
        const auto fixed = [&] { return fixedLifetime(step, id, runOf, static_cast<int>(order.size()) - 1); };
        if (latest[id] < 0) {
            schedule.lifetimes.push_back(fixed());
        } else if (step.storages[id].lastForwardUse >= 0) {
            int& last = schedule.lifetimes[latest[id]].last;
            last = std::max(last, fixed().last);
        }
    }
    schedule.sideRuns = placeSideRuns(step, runOf);
    return schedule;
}

FixedBytes fixedBytesOf(const Step& step) {
    // As in a schedule that repeats one kernel before each of the step's own.
    const int kernels = static_cast<int>(step.kernels.size());
    std::vector<int> runOf(kernels);
    for (int kernel = 0; kernel < kernels; ++kernel) runOf[kernel] = 2 * kernel + 1;
    std::vector<Bytes> live(2 * step.kernels.size() + 1, 0);
    for (const StorageId id : step.storages.ids()) {
        if (step.storages[id].role == StorageRole::Activation || step.storages[id].onHost) continue;
        const Lifetime lifetime = fixedLifetime(step, id, runOf, runOf.back());
        live[lifetime.first] += lifetime.bytes;
        live[lifetime.last + 1] -= lifetime.bytes;
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    FixedBytes fixed;
    for (const int run : runOf) {
        fixed.at.push_back(live[run]);
        fixed.before.push_back(live[run - 1]);
    }
    return fixed;
}

Evaluation evaluate(const Step& step, Schedule schedule) {
    Evaluation result{stepTimeOf(step, schedule)};
    result.schedule = std::move(schedule);
    measureDevice(result);
    result.hostPeakBytes = hostPeakOf(step.setup.device, result.schedule);
    sumFlops(step, result);
    result.phases = phasesOf(step, result.schedule.runs);
    return result;
}

const PhaseRuns& Evaluation::phaseAt(int run) const {
    return *std::ranges::upper_bound(phases, run, {}, [](const PhaseRuns& each) { return each.runs.end; });
}

bool Evaluation::outlastsForward(const Lifetime& lifetime) const {
    const PhaseRuns& begun = phaseAt(lifetime.first);
    return begun.phase != Phase::Forward || lifetime.last >= begun.runs.end;
}

Bytes Evaluation::totalAt(int run) const {
    return std::accumulate(live[run].begin(), live[run].end(), Bytes{0});
}

std::vector<Lifetime> Evaluation::aliveAt(int run) const {
    std::vector<Lifetime> alive;
    std::ranges::copy_if(schedule.lifetimes, std::back_inserter(alive), [&](const Lifetime& lifetime) {
        return lifetime.bytes > 0 && lifetime.isOnDeviceAt(run) && lifetime.rank == schedule.runs[run].rank;
    });
    std::ranges::stable_sort(alive, std::greater<>(), &Lifetime::bytes);
    return alive;
}

}  // namespace tidemark
