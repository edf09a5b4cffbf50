#pragma once

#include <filesystem>

#include "analysis/snapshot/failure.h"
#include "analysis/snapshot/occupancy.h"
#include "analysis/snapshot/overlay.h"
#include "analysis/snapshot/study.h"
#include "src/document/document.h"

namespace tidemark {

/// The snapshot that the window has open, and what is chosen in it. It is no part of the document's work: neither undo
/// nor a project keeps it. Failures are reported through the document's jobs.
class OpenSnapshot : public QObject {
    Q_OBJECT

public:
    explicit OpenSnapshot(Document& document);

    void open(const std::filesystem::path& file, std::optional<int> gpu = {});
    void close();
    bool isOpen() const { return study_ != nullptr; }

    Document& document() const { return document_; }
    const std::filesystem::path& file() const { return file_; }
    const snapshot::Study& study() const { return *study_; }
    const snapshot::GpuStudy& gpu() const { return *gpu_; }
    const snapshot::History& history() const { return gpu_->history; }
    void chooseGpu(const snapshot::GpuStudy& gpu);

    int moment() const { return moment_; }
    void chooseMoment(int moment);
    const std::vector<snapshot::SiteBytes>& alive() const { return alive_; }
    const snapshot::Occupancy& occupancy() const { return occupancy_; }
    /// -1 for none.
    int site() const { return site_; }
    void chooseSite(int site);

    /// The one that was last visited.
    const std::optional<snapshot::Failure>& failure() const { return failure_; }
    const std::optional<Device>& card() const { return card_; }
    void chooseCard(std::optional<Device> card);

    /// Null without a model, and until it has been worked out.
    const snapshot::Overlay* overlay() const { return overlay_.get(); }
    /// The overlay follows the document's result only while someone looks.
    void setWatched(bool watched);

Q_SIGNALS:
    /// Another file or GPU.
    void opened();
    void closed();
    void changed();

private:
    void settleAt(int moment);
    void compare();

    Document& document_;
    std::filesystem::path file_;
    std::shared_ptr<const snapshot::Study> study_;
    const snapshot::GpuStudy* gpu_ = nullptr;
    int moment_ = 0, site_ = -1;
    std::vector<snapshot::SiteBytes> alive_;
    snapshot::Occupancy occupancy_;
    std::optional<snapshot::Failure> failure_;
    std::optional<Device> card_;
    std::shared_ptr<const snapshot::Overlay> overlay_;
    bool watched_ = false;
    Lane loadLane_, overlayLane_;
};

}  // namespace tidemark
