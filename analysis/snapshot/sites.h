#pragma once

#include "analysis/snapshot/snapshot.h"

namespace tidemark::snapshot {

/// What the program was doing when it allocated. In the order of `Category`, whose colours they take.
enum class Activity : std::uint8_t { Earlier, Optimizer, Backward, Forward, Recomputation, Other };
inline constexpr int activityCount = 6;

std::string_view labelOf(Activity activity);

/// Stacks that a user cannot tell apart: the same Python frames, operator and backward node.
struct Site {
    std::string label;      ///< The frame that says most: "model.py:39 forward".
    std::string caller;     ///< The next such frame: "model.py:527".
    std::string operation;  ///< From C++ frames, if there are any: "bmm".
    Stack frames;           ///< Without the C++ frames that say nothing.
    Activity activity = Activity::Other;
};

struct Sites {
    explicit Sites(const Snapshot& snapshot);

    /// An empty stack means one thing within the history and another before it.
    int of(int stack, bool beforeHistory) const { return stack == 0 && beforeHistory ? 0 : byStack_[stack]; }

    std::vector<Site> all;

private:
    std::vector<int> byStack_;
};

/// "train.py:12 main", with the whole path.
std::string textOf(const Frame& frame);

}  // namespace tidemark::snapshot
