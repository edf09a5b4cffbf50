#pragma once

#include <optional>

#include "src/io/project/opening.h"
#include "ui/widgets/views.h"

namespace tidemark {

/// What the command line says of a snapshot.
struct SnapshotRequest {
    std::filesystem::path file;
    std::optional<int> gpu;
    std::optional<Device> card;
};

/// Draws the window, or for `View::Timeline` the snapshot's page alone. The model's file may be empty. Throws
/// InputError.
void renderSnapshot(const SnapshotRequest& snapshot, const OpenRequest& model, View view,
                    const std::filesystem::path& file, std::optional<double> scale);

}  // namespace tidemark
