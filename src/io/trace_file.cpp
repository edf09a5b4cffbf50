#include "src/io/trace_file.h"

#include <algorithm>
#include <limits>
#include <map>

#include "src/io/chrome_trace.h"
#include "src/io/files.h"

namespace tidemark {
namespace {

using TraceTime = std::int64_t;
using TraceInterval = ChromeTrace::Interval;

/// When the last step begins, when its backward pass does, when its update does, and when it ends.
struct StepTimes {
    static constexpr TraceTime never = std::numeric_limits<TraceTime>::max();
    TraceTime begin = -never, backward = never, update = never, end = never;
};

auto firstOperatorFrom(const ChromeTrace& events, TraceTime time) {
    return std::ranges::lower_bound(events.operators, time, {}, [](const auto& op) { return op.time.begin; });
}

/// Sorts by time, outer before inner, and joins backward nodes that lie within another.
void putInOrder(ChromeTrace& events) {
    std::ranges::stable_sort(events.operators, {},
                             [](const auto& op) { return std::pair(op.time.begin, -op.time.end); });
    std::ranges::stable_sort(events.allocations, {}, &ChromeTrace::Allocation::time);
    for (auto* intervals : {&events.backwardNodes, &events.updates, &events.profilerSteps})
        std::ranges::sort(*intervals, {}, &TraceInterval::begin);
    std::vector<TraceInterval> outermost;
    for (const TraceInterval& node : events.backwardNodes)
        if (outermost.empty() || node.end > outermost.back().end) outermost.push_back(node);
    events.backwardNodes = std::move(outermost);
}

StepTimes lastStep(const ChromeTrace& events) {
    StepTimes step;
    const auto& nodes = events.backwardNodes;
    if (nodes.empty()) {
        for (const TraceInterval& marked : events.profilerSteps)
            if (firstOperatorFrom(events, marked.begin) != events.operators.end()) step.begin = marked.begin;
        return step;
    }
    // Going back, the backward pass ends where a forward pass lies between two of its nodes.
    auto first = nodes.end() - 1;
    for (; first != nodes.begin(); --first) {
        const auto to = firstOperatorFrom(events, first->begin);
        const auto from = std::min(firstOperatorFrom(events, (first - 1)->end), to);
        if (std::any_of(from, to, [](const auto& op) { return op.gradEnabled; })) {
            step.begin = (first - 1)->end;
            break;
        }
    }
    step.backward = first->begin;
    step.update = step.end = nodes.back().end;
    for (const TraceInterval& update : events.updates) {
        if (update.end < step.backward) step.begin = std::max(step.begin, update.end);
        if (update.begin >= step.update) step.end = update.end;
    }
    // What lies before the first operator, such as zero_grad, belongs to the step before.
    const auto start = std::find_if(firstOperatorFrom(events, step.begin), firstOperatorFrom(events, step.backward),
                                    [](const auto& op) { return op.gradEnabled; });
    if (start != events.operators.end() && start->gradEnabled) step.begin = start->time.begin;
    return step;
}

/// The GPU that allocates most, or else the CPU.
int busiestDevice(const ChromeTrace& events) {
    std::map<int, double> traffic{{-1, 0}};
    for (const auto& allocation : events.allocations)
        if (allocation.gpu >= 0) traffic[allocation.gpu] += std::abs(static_cast<double>(allocation.bytes));
    return std::ranges::max_element(traffic, {}, [](const auto& entry) { return entry.second; })->first;
}

/// The bytes allocated on one device at any time, counted from the start of the recording.
class MemoryLevels {
public:
    explicit MemoryLevels(const std::vector<ChromeTrace::Allocation>& allocations) : allocations_(allocations) {
        for (const auto& allocation : allocations) {
            levels_.push_back(levels_.back() + allocation.bytes);
            if (std::abs(levels_.back()) > Bytes{1} << 56) refuse("its allocations add up to an impossible size");
        }
    }

    Bytes at(TraceTime time) const {
        return levels_[std::ranges::upper_bound(allocations_, time, {}, &ChromeTrace::Allocation::time) -
                       allocations_.begin()];
    }

private:
    const std::vector<ChromeTrace::Allocation>& allocations_;
    std::vector<Bytes> levels_{0};
};

Trace lastStepOf(ChromeTrace events) {
    if (events.operators.empty()) refuse("it has no PyTorch operators; record it with ProfilerActivity.CPU");
    if (events.allocations.empty()) refuse("it has no memory events; record it with profile_memory=True");
    putInOrder(events);
    const int gpu = busiestDevice(events);
    std::erase_if(events.allocations, [&](const auto& allocation) { return allocation.gpu != gpu; });
    if (events.allocations.empty()) refuse("its memory events are all empty");
    const StepTimes step = lastStep(events);
    const std::span ops(firstOperatorFrom(events, step.begin), firstOperatorFrom(events, step.end));
    if (ops.empty()) refuse("its last step has no PyTorch operators");
    const TraceTime origin = ops.front().time.begin;
    const MemoryLevels levels(events.allocations);
    const Bytes before = levels.at(origin - 1);

    Trace trace;
    trace.backend = gpu < 0 ? Backend::Cpu : Backend::Cuda;
    trace.timed = gpu < 0 || !events.gpuWork.empty();
    // The CPU's allocator counts only while it is profiled; a GPU's counts everything.
    if (events.residentBytes)
        trace.residentBytes = *events.residentBytes + before;
    else if (gpu >= 0)
        trace.residentBytes = events.allocations[0].total - events.allocations[0].bytes + before;

    std::vector<int> open;
    const auto close = [&] {
        Trace::Launch& launch = trace.launches[open.back()];
        launch.inner = static_cast<int>(trace.launches.size()) - 1 - open.back();
        open.pop_back();
        if (open.empty() || gpu < 0) return;
        Trace::Launch& outer = trace.launches[open.back()];
        outer.seconds += launch.seconds;
        outer.endSeconds = std::max(outer.endSeconds, launch.endSeconds);
    };
    for (const ChromeTrace::Operator& op : ops) {
        while (!open.empty() && op.time.begin >= ops[open.back()].time.end) close();
        ChromeTrace::GpuWork work{gpu < 0 ? op.time.end - op.time.begin : 0, op.time.end};
        if (const auto found = events.gpuWork.find(op.id); gpu >= 0 && found != events.gpuWork.end())
            work = found->second;
        const Phase phase = op.time.begin < step.backward ? Phase::Forward
                            : op.time.begin < step.update ? Phase::Backward
                                                          : Phase::Update;
        // Autograd turns gradients off in its own nodes; a second run turns them on.
        const bool repeat =
            phase == Phase::Backward && (op.gradEnabled || (!open.empty() && trace.launches[open.back()].repeat));
        open.push_back(static_cast<int>(trace.launches.size()));
        trace.launches.push_back({.name = op.name,
                                  .seconds = 1e-9 * work.duration,
                                  .endSeconds = 1e-9 * (work.end - origin),
                                  .live = levels.at(op.time.end) - before,
                                  .phase = phase,
                                  .repeat = repeat});
    }
    while (!open.empty()) close();
    return trace;
}

}  // namespace

Trace readTrace(const std::filesystem::path& file, const std::stop_token& stop) {
    Trace trace = namingFile(file, [&] { return lastStepOf(readChromeTrace(file, stop)); });
    trace.name = file.filename().string();
    return trace;
}

}  // namespace tidemark
