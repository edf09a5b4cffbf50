#pragma once

#include <stop_token>
#include <string_view>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Reads an ONNX model from its bytes, without touching weights or external data. Throws InputError.
Graph readOnnx(std::string_view bytes, const std::stop_token& stop = {});

}  // namespace tidemark
