#include "analysis/buffers/pool.h"

#include <algorithm>
#include <numeric>

#include "analysis/buffers/allocator.h"
#include "analysis/buffers/stream_pools.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {
namespace {

constexpr int mostSimulatedSteps = 8;

struct PoolEvent {
    Bytes bytes = 0;
    int buffer = 0;
    int run = 0;
    bool releases = false;
    bool lasting = false;  ///< Allocated in the first step only.
    Stream stream = Stream::Compute;
};

/// As `parseChosenWorkspaceSize` in PyTorch's CublasHandlePool.cpp. ROCm reports an MI300 as 9.4.
Bytes cublasWorkspaceOf(const Device& device) {
    constexpr int mi300 = 94;
    constexpr Bytes kibibyte = 1024;
    if (device.capability == mi300) return 128 * kibibyte * kibibyte;
    return device.capability >= hopper ? 32 * kibibyte * kibibyte : (2 * 4096 + 8 * 16) * kibibyte;
}

/// The runs at which a thread first calls cuBLAS. Backward has a thread of its own.
std::vector<int> firstProducts(const Step& step, const Schedule& schedule) {
    std::vector<int> runs;
    if (step.setup.device.backend != Backend::Cuda) return runs;
    for (const bool inForward : {true, false}) {
        const auto first = std::ranges::find_if(schedule.runs, [&](Run run) {
            const Kernel& kernel = step.kernels[run.kernel];
            return kernel.family == "matmul" && (kernel.phase == Phase::Forward && !run.repeat) == inForward;
        });
        if (first != schedule.runs.end()) runs.push_back(static_cast<int>(first - schedule.runs.begin()));
    }
    return runs;
}

/// The run at which the first step makes a tensor that every later step finds in place; -1 for before the step.
int firstMade(const Step& step, const Storage& storage, const std::vector<int>& runOf) {
    const Range update = step.pipeline ? step.pipeline->updates[storage.rank] : step.update;
    if (storage.role == StorageRole::OptimizerState && !update.empty()) return runOf[update.begin];
    if (storage.role == StorageRole::Gradient && !storage.writers.empty()) return runOf[storage.writers.front()];
    return -1;
}

/// In order of time: each run allocates its outputs and its workspace, and then what it was the last to need is
/// released. Buffers are numbered below the count of events.
std::vector<PoolEvent> poolEvents(const Step& step, const Schedule& schedule, const std::vector<int>& cublasRuns) {
    std::vector<int> runOf(step.kernels.size(), 0);
    for (int run = 0; run < std::ssize(schedule.runs); ++run) runOf[schedule.runs[run].kernel] = run;
    std::vector<PoolEvent> events;
    events.reserve(2 * (schedule.lifetimes.size() + schedule.runs.size()));
    const auto addLasting = [&](Bytes bytes, int run) {
        events.push_back({bytes, static_cast<int>(events.size()), run, false, true});
    };
    const auto addPassing = [&](Bytes bytes, int first, int last, Stream stream = Stream::Compute) {
        const int buffer = static_cast<int>(events.size());
        events.push_back({bytes, buffer, first, false, false, stream});
        events.push_back({bytes, buffer, last, true});
    };
    for (const Lifetime& lifetime : schedule.lifetimes) {
        if (lifetime.bytesIn(MemorySpace::Device) == 0) continue;
        if (lifetime.storage && step.storages[lifetime.storage].creator < 0 && lifetime.first == 0) {
            addLasting(lifetime.bytes, firstMade(step, step.storages[lifetime.storage], runOf));
        } else {
            lifetime.forEachStay([&](int first, int last) {
                addPassing(lifetime.bytes, first, last, streamOf(step, lifetime.storage));
            });
        }
    }
    for (const int run : cublasRuns) addLasting(cublasWorkspaceOf(step.setup.device), run);
    for (int run = 0; run < std::ssize(schedule.runs); ++run) {
        if (const Bytes bytes = step.kernels[schedule.runs[run].kernel].workspace; bytes > 0)
            addPassing(bytes, run, run);
    }
    const auto slotOf = [](const PoolEvent& event) { return 2 * (event.run + 1) + (event.releases ? 1 : 0); };
    std::vector<int> next(2 * schedule.runs.size() + 3, 0);
    for (const PoolEvent& event : events) ++next[slotOf(event) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::vector<PoolEvent> ordered(events.size());
    for (const PoolEvent& event : events) ordered[next[slotOf(event)]++] = event;
    return ordered;
}

Bytes highestRequested(const std::vector<PoolEvent>& events) {
    Bytes live = 0;
    Bytes highest = 0;
    for (const PoolEvent& event : events) {
        live += event.bytes * (event.releases ? -1 : 1);
        highest = std::max(highest, live);
    }
    return highest;
}

std::unique_ptr<Allocator> makePool(PoolKind kind, Bytes limit, const std::vector<PoolEvent>& events) {
    switch (kind) {
        case PoolKind::Expandable:
            return makeExpandableAllocator(limit);
        case PoolKind::ClassesForSpeed:
            return makeSizeClassPool({1, unlimitedBytes}, limit);
        case PoolKind::ClassesForMemory:
            return makeSizeClassPool({16, highestRequested(events) / 16}, limit);
        case PoolKind::Caching:
            break;
    }
    return makeCachingAllocator(limit);
}

}  // namespace

PoolKind poolKindOf(const Setup& setup) {
    return setup.segments == Segments::Expandable ? PoolKind::Expandable : PoolKind::Caching;
}

std::vector<Bytes> libraryWorkspacesOf(const Step& step, const Schedule& schedule) {
    std::vector<Bytes> blocks(firstProducts(step, schedule).size(), cublasWorkspaceOf(step.setup.device));
    return blocks;
}

std::string_view labelOf(PoolKind kind) {
    static constexpr std::array<std::string_view, poolKinds.size()> labels{
        "PyTorch's caching allocator", "With expandable segments", "Size classes, for speed",
        "Size classes, for memory"};
    return labels[static_cast<std::size_t>(kind)];
}

PoolReport simulatePool(const Step& step, const Schedule& schedule, PoolKind kind, Bytes limit) {
    const std::vector<int> cublasRuns = firstProducts(step, schedule);
    const std::vector<PoolEvent> events = poolEvents(step, schedule, cublasRuns);
    StreamPools* streams = nullptr;
    std::unique_ptr<Allocator> pool = makePool(kind, limit, events);
    if (hasSeveralStreams(step.setup) && (kind == PoolKind::Caching || kind == PoolKind::Expandable)) {
        auto several =
            std::make_unique<StreamPools>(kind == PoolKind::Caching ? Segments::Fixed : Segments::Expandable, limit);
        streams = several.get();
        pool = std::move(several);
    }
    PoolReport report;
    report.libraryBytes = std::ssize(cublasRuns) * cublasWorkspaceOf(step.setup.device);
    report.reserved.resize(schedule.runs.size());
    report.held.resize(schedule.runs.size());
    std::vector<int> handles(events.size());
    std::vector<std::uint64_t> caches;
    for (int pass = 0; pass < mostSimulatedSteps; ++pass) {
        pool->misses = pool->flushes = 0;
        int requests = 0;
        Bytes peak = 0;
        auto event = events.begin();
        for (int run = -1; run < std::ssize(schedule.runs); ++run) {
            for (; event != events.end() && event->run == run && !event->releases; ++event) {
                if (event->lasting && pass > 0) continue;
                if (streams != nullptr) streams->stream = event->stream;
                handles[event->buffer] = pool->allocate(event->bytes);
                report.reservedBytes = std::max(report.reservedBytes, pool->reserved);
                ++requests;
            }
            if (run >= 0) {
                report.reserved[run] = pool->reserved;
                report.held[run] = std::max(report.held[run], pool->held());
            }
            if (pool->allocated > peak) {
                peak = pool->allocated;
                report.freeBytes = pool->reserved - pool->allocated;
                report.largestFreeBlock = pool->largestFreeBlock();
            }
            for (; event != events.end() && event->run == run; ++event) pool->release(handles[event->buffer]);
        }
        report.allocatedBytes = std::max(report.allocatedBytes, peak);
        report.hitRate = requests > 0 ? 1 - static_cast<double>(pool->misses) / requests : 1;
        report.flushes = pool->flushes;
        // Only the second step has all the optimizer's state throughout.
        if (pass > 0 && (report.reservedBytes > limit || std::ranges::count(caches, pool->fingerprint()) > 0)) break;
        caches.push_back(pool->fingerprint());
    }
    report.fits = report.reservedBytes <= limit;
    return report;
}

}  // namespace tidemark
