#include "analysis/parallel/collectives.h"

#include <cmath>
#include <numeric>

#include "analysis/memory/offload.h"

namespace tidemark {

Storage bufferDuring(const Step& step, Range kernels, StorageRole role, Bytes bytes, std::string note, int rank) {
    return {.bytes = step.setup.device.allocationBytes(bytes),
            .role = role,
            .dtype = DType::Opaque,
            .shape = {bytes},
            .creator = kernels.begin,
            .lastUse = kernels.end - 1,
            .note = std::move(note),
            .precedesRepeats = kernels.begin >= step.backward.begin,
            .rank = rank};
}

void Collectives::addBuffer(StorageRole role, Bytes bytes, Range kernels, std::string note, int rank) {
    if (bytes > 0 && !kernels.empty())
        step_.storages.add(bufferDuring(step_, kernels, role, bytes, std::move(note), rank));
}

Bytes Collectives::shardBytes(FlatBytes whole) const {
    return whole.common / spreadOf(step_.setup, Group::Data).ranks +
           whole.ofExperts / spreadOf(step_.setup, Group::ExpertData).ranks;
}

int Collectives::reduceScatter(FlatBytes whole, SideRun place) {
    place.follows = ring(Collective::ReduceScatter, whole, place);
    return among(Group::Replica, Collective::AllReduce, shardBytes(whole), place);
}

int Collectives::ring(Collective collective, FlatBytes whole, SideRun place) {
    if (whole.total() == 0) return -1;
    place.follows = among(Group::Data, collective, whole.common, place);
    return among(Group::ExpertData, collective, whole.ofExperts, place);
}

int Collectives::among(Group group, Collective collective, Bytes whole, SideRun place) {
    const SideRun priced = priceCollective(step_.setup, collective, group, whole);
    if (priced.bytes == 0) return place.follows;
    place.name = priced.name;
    place.lane = priced.lane;
    place.bytes = priced.bytes;
    place.seconds = priced.seconds;
    return add(place);
}

int Collectives::copy(std::string_view name, Bytes whole, SideRun side) {
    if (whole == 0) return -1;
    side.name = name;
    side.lane = LaneKind::Compute;
    side.bytes = 2 * whole;
    side.seconds = static_cast<double>(side.bytes) / step_.setup.device.bytesPerSecond;
    return add(side);
}

int Collectives::overHostLink(std::string_view name, FlatBytes whole, SideRun side) {
    if (whole.total() == 0) return -1;
    side.name = name;
    side.lane = LaneKind::Copy;
    side.bytes = shardBytes(whole);
    side.seconds = secondsOverHostLink(step_.setup.device, side.bytes);
    return add(side);
}

int Collectives::add(SideRun side) {
    side.seconds = std::round(side.seconds / tickSeconds) * tickSeconds;
    step_.sideRuns.push_back(side);
    return static_cast<int>(step_.sideRuns.size()) - 1;
}

void sortSideRuns(Step& step) {
    std::vector<SideRun>& sideRuns = step.sideRuns;
    if (std::ranges::is_sorted(sideRuns, {}, &SideRun::at)) return;
    std::vector<int> order(sideRuns.size()), placeOf(sideRuns.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int index) { return sideRuns[index].at; });
    std::vector<SideRun> sorted;
    for (const int index : order) {
        placeOf[index] = static_cast<int>(sorted.size());
        SideRun& side = sorted.emplace_back(sideRuns[index]);
        if (side.follows >= 0) side.follows = placeOf[side.follows];
    }
    sideRuns = std::move(sorted);
}

}  // namespace tidemark
