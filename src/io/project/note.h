#pragma once

#include <optional>
#include <string>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// The `index`-th operator of a type that a module call runs itself. A new export renames operators, but keeps this.
struct OpRef {
    CallRef in;
    std::string type;
    int index = 0;
    bool operator==(const OpRef&) const = default;
};

/// One run of a kernel: the `index`-th of its name among those of one operator and phase.
struct InstantRef {
    std::optional<OpRef> op;
    Phase phase = Phase::Forward;
    std::string kernel;
    int index = 0;
    bool repeat = false;
    bool operator==(const InstantRef&) const = default;
};

/// The user's words, pinned to a module, to a run of operators, to an instant, or to nothing.
struct Note {
    std::string text;
    std::optional<CallRef> module;
    std::optional<OpRef> first, last;
    std::optional<InstantRef> instant;
    bool operator==(const Note&) const = default;
};

}  // namespace tidemark
