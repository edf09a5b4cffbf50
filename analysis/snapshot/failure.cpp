#include "analysis/snapshot/failure.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/buffers/block_sizes.h"
#include "analysis/snapshot/occupancy.h"

namespace tidemark::snapshot {
namespace {

/// The runtime's own share varies by about this much with the libraries that are loaded.
constexpr Bytes runtimeSpread = Bytes{1} << 30;

/// The allocator and the driver as they stood.
struct Scene {
    Bytes live = 0;
    Bytes available = 0;  ///< Reserved, or free in the driver.
    Bytes wanted = 0;     ///< From the driver.
    Bytes largestUsable = 0;
    Bytes inOtherPools = 0;
    Bytes foreign = 0;  ///< Known to be held outside PyTorch.
};

Scene sceneOf(const History& history, const Occupancy& occupancy, int moment, const std::optional<Device>& card) {
    const Event& event = history.gpu.events[moment - 1];
    const bool small = event.size <= largestSmall;
    Scene scene{.live = history.requested[moment],
                .available = history.reserved[moment] + event.address,
                .wanted = usesExpandableSegments(history.gpu) ? wholeUnits(event.size, pageOf(small))
                                                              : segmentSizeOf(event.size)};
    for (const SegmentUse& segment : occupancy.segments) {
        if (segment.pool != event.pool)
            scene.inOtherPools += segment.freeBytes;
        else if (segment.small == small)
            scene.largestUsable = std::max(scene.largestUsable, segment.largestFree);
    }
    const Bytes hadBefore = *std::max_element(history.reserved.begin(), history.reserved.begin() + moment);
    scene.foreign = std::max(hadBefore, card ? card->poolBytes() : 0) - scene.available;
    return scene;
}

Cause causeOf(const Failure& failure, const Scene& scene) {
    // The driver never hands out its last few pages.
    if (failure.deviceFree >= scene.wanted + largeBuffer) return Cause::Cap;
    if (scene.foreign > runtimeSpread && scene.foreign + failure.deviceFree >= scene.wanted) return Cause::OtherProcess;
    const bool enough =
        failure.cachedFree >= failure.requested || failure.cachedFree + failure.deviceFree >= scene.wanted;
    return enough ? Cause::Fragmentation : Cause::Full;
}

std::string whyFragmented(const Failure& failure, const Scene& scene, std::optional<Bytes> neededIfExpandable) {
    std::string text = fmt::format("of fragmentation: {} was free in PyTorch's cache and {} on the device, but ",
                                   formatBytes(failure.cachedFree), formatBytes(failure.deviceFree));
    if (scene.largestUsable >= failure.requested) {
        text += "max_split_size_mb kept it from the larger blocks";
    } else if (2 * scene.inOtherPools > failure.cachedFree) {
        text += fmt::format("{} of that belonged to other streams or private pools", formatBytes(scene.inOtherPools));
    } else {
        text += fmt::format("the largest piece that it could use was {}", formatBytes(scene.largestUsable));
    }
    if (!neededIfExpandable) return text;
    return text + (*neededIfExpandable <= scene.available
                       ? "; with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True it would have succeeded"
                       : "; expandable segments would not have been enough");
}

}  // namespace

std::string_view nameOf(Cause cause) {
    static constexpr std::array<std::string_view, 4> names{"full", "fragmentation", "other-process", "cap"};
    return names[static_cast<std::size_t>(cause)];
}

Failure explainFailure(const History& history, int which, const std::optional<ExpandableReplay>& expandable,
                       const std::optional<Device>& card) {
    const int moment = history.failures[which];
    const Event& event = history.gpu.events[moment - 1];
    const Occupancy occupancy = occupancyAt(history, moment);
    const Scene scene = sceneOf(history, occupancy, moment, card);
    Failure failure{moment, history.sites.of(event.stack, false), event.size, event.address, occupancy.freeBytes};
    failure.cause = causeOf(failure, scene);
    std::string why;
    switch (failure.cause) {
        case Cause::Cap:
            why = fmt::format(
                "the process is capped, as by set_per_process_memory_fraction: it had reserved {}, and "
                "the device still had {} free",
                formatBytes(history.reserved[moment]), formatBytes(failure.deviceFree));
            break;
        case Cause::OtherProcess:
            why = fmt::format(
                "another process, or a library outside PyTorch's allocator, held at least {} and left "
                "PyTorch only {}",
                formatBytes(scene.foreign), formatBytes(scene.available));
            break;
        case Cause::Fragmentation:
            why = whyFragmented(failure, scene,
                                expandable ? std::optional(expandable->neededAtFailure[which]) : std::nullopt);
            break;
        case Cause::Full:
            why = fmt::format("memory was full: tensors held {} of the {} that PyTorch could get{}",
                              formatBytes(scene.live), formatBytes(scene.available),
                              card ? "" : " (if the card has much more, another process holds the rest)");
            break;
    }
    failure.sentence = fmt::format("Allocating {} failed because {}.", formatBytes(failure.requested), why);
    return failure;
}

}  // namespace tidemark::snapshot
