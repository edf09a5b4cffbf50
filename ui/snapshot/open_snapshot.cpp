#include "ui/snapshot/open_snapshot.h"

#include "src/io/snapshot/snapshot_file.h"
#include "ui/theme/words.h"

namespace tidemark {

OpenSnapshot::OpenSnapshot(Document& document)
    : document_(document), loadLane_(document.jobs()), overlayLane_(document.jobs()) {
    connect(&document, &Document::resultChanged, this, &OpenSnapshot::compare);
}

void OpenSnapshot::open(const std::filesystem::path& file, std::optional<int> gpu) {
    loadLane_.replace("Reading " + literal(file.filename().string()), [this, file, gpu](const Job& job) {
        const auto study = snapshot::openSnapshot(file, job.stop);
        const auto* chosen = namingFile(file, [&] { return gpu ? &study->ofGpu(*gpu) : &study->worst(); });
        job.deliver([this, file, study, chosen] {
            // The views still refer to the old one until they hear of the new.
            const auto old = std::exchange(study_, study);
            if (old) card_.reset();
            file_ = std::filesystem::absolute(file).lexically_normal();
            chooseGpu(*chosen);
        });
    });
}

void OpenSnapshot::close() {
    overlayLane_.cancel();
    const auto old = std::exchange(study_, nullptr);
    card_.reset();
    Q_EMIT closed();
}

void OpenSnapshot::chooseGpu(const snapshot::GpuStudy& gpu) {
    overlayLane_.cancel();
    overlay_.reset();
    failure_.reset();
    gpu_ = &gpu;
    settleAt(gpu.focus());
    site_ = failure_ ? failure_->site : -1;
    Q_EMIT opened();
    compare();
}

void OpenSnapshot::settleAt(int moment) {
    moment_ = std::clamp(moment, 0, history().moments() - 1);
    alive_ = history().bySite(history().aliveAt(moment_));
    occupancy_ = occupancyAt(history(), moment_);
    const std::vector<int>& failures = history().failures;
    if (const auto found = std::ranges::find(failures, moment_); found != failures.end())
        failure_ = explainFailure(history(), static_cast<int>(found - failures.begin()), gpu_->expandable, card_);
}

void OpenSnapshot::chooseMoment(int moment) {
    if (moment == moment_) return;
    settleAt(moment);
    Q_EMIT changed();
}

void OpenSnapshot::chooseSite(int site) {
    site_ = site;
    Q_EMIT changed();
}

void OpenSnapshot::chooseCard(std::optional<Device> card) {
    card_ = std::move(card);
    if (!isOpen() || !failure_) return;
    settleAt(failure_->moment);
    Q_EMIT changed();
}

void OpenSnapshot::setWatched(bool watched) {
    watched_ = watched;
    compare();
}

void OpenSnapshot::compare() {
    if (!watched_ || !isOpen() || !document_.isOpen()) return;
    overlayLane_.replace("Comparing with the model", [this, study = study_, gpu = gpu_,
                                                      result = document_.sharedResult()](const Job& job) {
        const auto overlay = std::make_shared<const snapshot::Overlay>(overlayOf(gpu->history, *result));
        job.deliver([this, overlay] {
            overlay_ = overlay;
            Q_EMIT changed();
        });
    });
}

}  // namespace tidemark
