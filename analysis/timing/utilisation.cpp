#include "analysis/timing/utilisation.h"

#include <algorithm>
#include <deque>

namespace tidemark {
namespace {

/// Holds a tensor while its reuse distance, the distinct bytes touched since with its own, is within the capacity.
class TensorCache {
public:
    TensorCache(const std::vector<Lifetime>& lifetimes, Bytes capacity)
        : lifetimes_(lifetimes), capacity_(capacity), touches_(lifetimes.size(), 0) {}

    /// Tells whether it was there.
    bool touch(int lifetime) {
        const bool held = touches_[lifetime]++ > 0;
        recent_.push_back(lifetime);
        if (!held) bytes_ += lifetimes_[lifetime].bytes;
        for (; bytes_ > capacity_; recent_.pop_front()) {
            if (--touches_[recent_.front()] == 0) bytes_ -= lifetimes_[recent_.front()].bytes;
        }
        return held;
    }

private:
    const std::vector<Lifetime>& lifetimes_;
    Bytes capacity_;
    Bytes bytes_ = 0;
    std::deque<int> recent_;
    std::vector<int> touches_;  ///< By lifetime: how often it is in `recent_`.
};

}  // namespace

Utilisation utilisationOf(const Step& step, const Evaluation& evaluation, const Load& total, int slices) {
    const Device& device = step.setup.device;
    const auto capacity = static_cast<double>(device.capacity);
    Utilisation result;
    result.peakCapacity = static_cast<double>(evaluation.peakBytes) / capacity;
    if (total.seconds <= 0) return result;
    result.compute = total.arithmeticSeconds / total.seconds;
    result.bandwidth = static_cast<double>(total.bytesMoved) / device.bytesPerSecond / total.seconds;
    result.pressure.resize(slices);
    const auto sliceAt = [&](double time) {
        return std::min(slices - 1, static_cast<int>(time / total.seconds * slices));
    };
    double start = 0;
    for (int run = 0; run < std::ssize(evaluation.endSeconds); ++run) {
        const double end = evaluation.endSeconds[run];
        const double share = static_cast<double>(evaluation.totalAt(run)) / capacity;
        result.meanCapacity += share * (end - start) / total.seconds;
        for (int slice = sliceAt(start); slice <= sliceAt(end); ++slice)
            result.pressure[slice] = std::max(result.pressure[slice], share);
        start = end;
    }
    return result;
}

double cacheHitShare(const Uses& uses, Bytes cacheBytes) {
    TensorCache cache(uses.schedule.lifetimes, cacheBytes);
    double read = 0;
    double hit = 0;
    for (int run = 0; run < uses.runs(); ++run) {
        for (const int lifetime : uses.reads(run)) {
            const auto bytes = static_cast<double>(uses.bytesRead(run, lifetime));
            read += bytes;
            if (cache.touch(lifetime)) hit += bytes;
        }
        for (const int lifetime : uses.outputs(run)) cache.touch(lifetime);
    }
    return read > 0 ? hit / read : 0;
}

}  // namespace tidemark
