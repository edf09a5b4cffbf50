#pragma once

#include <stop_token>

#include "analysis/graph/graph.h"
#include "src/io/zip_archive.h"

namespace tidemark {

/// Reads a torch.export archive. Throws InputError, without the file's name.
Graph readPt2(const ZipArchive& archive, const std::stop_token& stop);

}  // namespace tidemark
