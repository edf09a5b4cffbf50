#pragma once

#include <functional>
#include <string>

#include "analysis/step/setup.h"

namespace tidemark {

/// What a change asks of the user besides time, least first.
enum class Price : std::uint8_t { Nothing, Rounding, Numerics, Hardware };

/// A change of setup that may lower the peak.
struct Change {
    enum class Combines : std::uint8_t {
        Always,
        Never,         ///< Another change includes it.
        AsLastResort,  ///< It rules out others.
    };

    std::string title;
    std::string caveat;
    Price price = Price::Nothing;
    std::function<void(Setup&)> make;
    Combines combines = Combines::Always;
};

}  // namespace tidemark
