#include "analysis/parallel/ddp.h"

#include <algorithm>

namespace tidemark {

void reduceInBuckets(const Step& step, const std::vector<ShardUnit>& units, Collectives& collectives) {
    constexpr Bytes firstBucket = Bytes{1} << 20;
    constexpr Bytes laterBuckets = Bytes{25} << 20;
    std::vector<std::pair<int, Bytes>> finished;
    for (const ShardUnit& unit : units) {
        for (const ShardUnit::Parameter& parameter : unit.parameters) {
            if (!parameter.gradient) continue;
            const Storage& gradient = step.storages[parameter.gradient];
            finished.emplace_back(completedAt(gradient), gradient.bytes);
        }
    }
    std::ranges::sort(finished);
    std::vector<std::pair<Bytes, int>> buckets;  // With the all-reduce of each.
    const int end = step.update.begin;
    Bytes filled = 0;
    for (const auto& entry : finished) {
        filled += entry.second;
        if (filled < (buckets.empty() ? firstBucket : laterBuckets) && &entry != &finished.back()) continue;
        collectives.addBuffer(StorageRole::Gradient, filled, {-1, step.update.end}, "DDP bucket");
        SideRun place{.at = std::min(entry.first + 1, end), .everyMicroBatch = false};
        place.follows = collectives.copyIn(filled, place);
        buckets.emplace_back(filled, collectives.allReduce(filled, place));
        filled = 0;
    }
    for (const auto& [bytes, reducing] : buckets)
        collectives.copyOut(bytes, {.at = end, .before = end, .follows = reducing, .everyMicroBatch = false});
}

}  // namespace tidemark
