#pragma once

#include "src/cli/report.h"

namespace tidemark {

/// `everyKernel` adds the lists that have a row for each kernel, dependency and buffer.
nlohmann::ordered_json profileJson(const Subject& subject, bool everyKernel);

}  // namespace tidemark
