#include "analysis/snapshot/study.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/support/error.h"

namespace tidemark::snapshot {

Study::Study(Snapshot read, const std::stop_token& stop) : snapshot(std::move(read)), sites(snapshot) {
    if (snapshot.gpus.empty()) refuse("the snapshot is empty: the process had not used CUDA memory");
    for (const Gpu& gpu : snapshot.gpus) {
        GpuStudy& study = gpus.emplace_back(GpuStudy{History(gpu, sites)});
        study.replay = replayDefault(study.history, stop);
        study.expandable = replayExpandable(study.history, stop);
    }
}

const GpuStudy& Study::worst() const {
    return *std::ranges::max_element(gpus, {}, [](const GpuStudy& gpu) {
        return std::pair(!gpu.history.failures.empty(), gpu.history.peakBytes());
    });
}

const GpuStudy& Study::ofGpu(int index) const {
    std::vector<int> used;
    for (const GpuStudy& gpu : gpus) {
        if (gpu.history.gpu.index == index) return gpu;
        used.push_back(gpu.history.gpu.index);
    }
    refuse("the snapshot has nothing on GPU {}, only on {}", index, fmt::join(used, ", "));
}

std::string describeMoment(const History& history, int moment) {
    if (history.gpu.events.empty()) return "when the snapshot was taken";
    std::string text = std::ranges::binary_search(history.failures, moment) ? "at the failed allocation, "
                       : moment == history.peak                             ? "at the peak, "
                                                                            : "";
    if (moment == 0) return text + "when the history began";
    if (!history.timed) return text + fmt::format("after event {}", moment);
    text += formatSeconds(history.clock[moment]) + " in";
    const std::int64_t now = history.gpu.events[moment - 1].microseconds;
    const Annotation* innermost = nullptr;
    for (const Annotation& each : history.gpu.annotations) {
        if (each.start <= now && now <= each.end && (!innermost || each.start >= innermost->start)) innermost = &each;
    }
    return innermost ? text + ", during " + innermost->name : text;
}

std::vector<std::string> caveatsOf(const Study& study, const GpuStudy& gpu) {
    const History& history = gpu.history;
    std::vector<std::string> caveats;
    if (history.gpu.events.empty()) {
        caveats.emplace_back(
            "There is no history, so these are the bytes when the snapshot was taken, not a peak. Call "
            "torch.cuda.memory._record_memory_history() before the step.");
    } else if (history.requested[0] > 0) {
        caveats.push_back(fmt::format("The history begins with {} in use; an earlier peak would not show.",
                                      formatBytes(history.requested[0])));
    }
    if (!study.snapshot.settings.empty()) caveats.push_back("Allocator settings: " + study.snapshot.settings);
    return caveats;
}

}  // namespace tidemark::snapshot
