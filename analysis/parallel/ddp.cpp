#include "analysis/parallel/ddp.h"

#include <algorithm>

namespace tidemark {

void reduceInBuckets(Step& step, const std::vector<ShardUnit>& units, Range update, int rank) {
    constexpr Bytes firstBucket = Bytes{1} << 20;
    constexpr Bytes laterBuckets = Bytes{25} << 20;
    if (spreadOf(step.setup, Group::Data).ranks == 1) return;
    std::vector<std::tuple<int, Bytes, StorageId>> finished;
    for (const ShardUnit& unit : units) {
        for (const ShardUnit::Parameter& parameter : unit.parameters) {
            if (!parameter.gradient) continue;
            const Storage& gradient = step.storages[parameter.gradient];
            // A pipeline's copy of a tied weight has no kernel that says when.
            const int completed = completedAt(gradient) < 0 ? update.begin : completedAt(gradient);
            finished.emplace_back(completed, gradient.bytes, parameter.weight);
        }
    }
    std::ranges::sort(finished);
    Collectives collectives(step);
    std::vector<std::pair<FlatBytes, int>> buckets;  // With the all-reduce of each.
    const int end = update.begin;
    FlatBytes filled;
    for (const auto& entry : finished) {
        const auto [completed, bytes, weight] = entry;
        filled.add(step.storages[weight], bytes);
        if (filled.total() < (buckets.empty() ? firstBucket : laterBuckets) && &entry != &finished.back()) continue;
        collectives.addBuffer(StorageRole::Gradient, filled.total(), {-1, step.update.end}, "DDP bucket", rank);
        SideRun place{
            .at = std::min(completed + 1, end), .before = completed < end ? -1 : end, .everyMicroBatch = false};
        place.follows = collectives.copyIn(filled, place);
        buckets.emplace_back(filled, collectives.allReduce(filled, place));
        filled = {};
    }
    for (const auto& [bytes, reducing] : buckets)
        collectives.copyOut(bytes, {.at = end, .before = end, .follows = reducing, .everyMicroBatch = false});
}

}  // namespace tidemark
