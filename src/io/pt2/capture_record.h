#pragma once

#include "src/io/json.h"
#include "src/io/pt2/values.h"

namespace tidemark {

/// Adds to a graph what `tidemark.capture` saw and the export cannot show. Names that the graph lacks are passed over.
void readCaptureRecord(const Json& record, Graph& graph, const ExportScope& scope, ExportValues& values);

}  // namespace tidemark
