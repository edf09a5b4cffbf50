#include "analysis/parallel/collectives.h"

#include <cmath>

namespace tidemark {

void Collectives::addBuffer(StorageRole role, Bytes bytes, Range kernels, std::string note) {
    if (bytes == 0 || kernels.empty()) return;
    step_.storages.add({.bytes = step_.setup.device.allocationBytes(bytes),
                        .role = role,
                        .dtype = DType::Opaque,
                        .shape = {bytes},
                        .creator = kernels.begin,
                        .lastUse = kernels.end - 1,
                        .note = std::move(note),
                        .precedesRepeats = kernels.begin >= step_.backward.begin});
}

int Collectives::ring(std::string_view name, int rounds, Bytes whole, SideRun side) {
    if (whole == 0) return -1;
    const Device& device = step_.setup.device;
    side.name = name;
    side.lane = LaneKind::Link;
    side.bytes = rounds * (whole - whole / step_.setup.ranks);
    side.seconds = rounds * device.launchSeconds + static_cast<double>(side.bytes) / device.linkBytesPerSecond;
    return add(side);
}

int Collectives::copy(std::string_view name, Bytes whole, SideRun side) {
    if (whole == 0) return -1;
    side.name = name;
    side.lane = LaneKind::Compute;
    side.bytes = 2 * whole;
    side.seconds = static_cast<double>(side.bytes) / step_.setup.device.bytesPerSecond;
    return add(side);
}

int Collectives::add(SideRun side) {
    side.seconds = std::round(side.seconds / tickSeconds) * tickSeconds;
    step_.sideRuns.push_back(side);
    return static_cast<int>(step_.sideRuns.size()) - 1;
}

}  // namespace tidemark
