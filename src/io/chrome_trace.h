#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/support/units.h"

namespace tidemark {

/// The events of a PyTorch profiler trace that matter here, in the file's order. Times are in nanoseconds.
struct ChromeTrace {
    struct Interval {
        std::int64_t begin = 0;
        std::int64_t end = 0;
    };
    struct Operator {
        std::string name;  ///< Without "aten::".
        Interval time;
        std::int64_t id = 0;
        bool gradEnabled = false;
    };
    struct Allocation {
        std::int64_t time = 0;
        Bytes bytes = 0;  ///< Negative for a release.
        Bytes total = 0;  ///< The allocator's own count afterwards.
        int gpu = -1;     ///< -1 for the CPU.
    };
    struct GpuWork {
        std::int64_t duration = 0;
        std::int64_t end = 0;
    };

    std::vector<Operator> operators;
    std::vector<Allocation> allocations;
    std::vector<Interval> backwardNodes, updates, profilerSteps;
    std::unordered_map<std::int64_t, GpuWork> gpuWork;  ///< By the id of the operator that launched it.
    std::optional<Bytes> residentBytes;                 ///< Written by `tidemark.measure`.
};

/// Streams through the file, plain or gzipped. Throws InputError, without the file's name.
ChromeTrace readChromeTrace(const std::filesystem::path& file, const std::stop_token& stop);

}  // namespace tidemark
