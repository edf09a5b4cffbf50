#pragma once

#include <filesystem>
#include <memory>

#include "analysis/snapshot/study.h"

namespace tidemark::snapshot {

inline constexpr int mostEvents = 20'000'000;

/// Whether the file begins as a pickle does. False if it cannot be read.
bool isPickle(const std::filesystem::path& file);

/// Reads what `torch.cuda.memory._dump_snapshot` writes, as data. Throws InputError.
Snapshot parseSnapshot(std::string_view bytes, const std::stop_token& stop = {});

/// An InputError names the file and the cause.
std::shared_ptr<const Study> openSnapshot(const std::filesystem::path& file, const std::stop_token& stop = {});

}  // namespace tidemark::snapshot
