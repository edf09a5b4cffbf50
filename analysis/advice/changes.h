#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/step/step.h"

namespace tidemark {

/// What a change asks of the user besides time, least first.
enum class Price : std::uint8_t { Nothing, Rounding, Numerics, Hardware };

/// A change of setup that may lower the peak.
struct Change {
    std::string title;
    std::string caveat;
    Price price = Price::Nothing;
    std::function<void(Setup&)> make;
};

/// Those that differ from the step's setup, by rising price. Of two that set one thing, the later goes further.
/// Some may turn out to be impossible for the graph.
std::vector<Change> changesFor(const Step& step);

/// The same samples per update in smaller micro-batches, by falling size.
std::vector<Change> microBatchChangesFor(const Step& step);

}  // namespace tidemark
