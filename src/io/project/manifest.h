#pragma once

#include <functional>
#include <stop_token>

#include "src/io/project/project.h"

// The text of a project's entries, other than its graph.
namespace tidemark {

using Traces = std::vector<std::shared_ptr<const Trace>>;

/// Plans name their traces by place in `traces`, which this fills. Throws InputError for what could not be read back.
std::string manifestText(const Project& project, Traces& traces);

/// Throws InputError if a later release wrote it.
void checkProjectVersion(std::string_view manifest);

/// A project without its graph. Throws InputError.
Project readManifest(std::string_view text, const std::function<std::shared_ptr<const Trace>(int)>& traceAt);

std::string storedTraceText(const Trace& trace);
Trace readStoredTrace(std::string_view text, const std::stop_token& stop = {});

}  // namespace tidemark
