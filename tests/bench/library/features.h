#pragma once

#include <filesystem>

#include "analysis/step/step.h"
#include "tests/bench/library/stopwatch.h"

namespace tidemark::bench {

void timeModel(const Stopwatch& watch, const std::filesystem::path& file);
void timeProfile(const Stopwatch& watch, const Step& step);

/// A chain with the makespans that Rotor finds, and a list of buffers that MiniMalloc fits into 1 MiB.
void timeRotorChain(const Stopwatch& watch, const std::filesystem::path& file);
void timeBufferList(const Stopwatch& watch, const std::filesystem::path& file);

}  // namespace tidemark::bench
