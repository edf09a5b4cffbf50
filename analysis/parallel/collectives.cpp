#include "analysis/parallel/collectives.h"

#include <cmath>

#include "analysis/memory/offload.h"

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
    if (step_.setup.ranks == 1) return side.follows;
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

int Collectives::overHostLink(std::string_view name, Bytes whole, SideRun side) {
    if (whole == 0) return -1;
    side.name = name;
    side.lane = LaneKind::Copy;
    side.bytes = whole / step_.setup.ranks;
    side.seconds = secondsOverHostLink(step_.setup.device, side.bytes);
    return add(side);
}

int Collectives::add(SideRun side) {
    side.seconds = std::round(side.seconds / tickSeconds) * tickSeconds;
    step_.sideRuns.push_back(side);
    return static_cast<int>(step_.sideRuns.size()) - 1;
}

}  // namespace tidemark
