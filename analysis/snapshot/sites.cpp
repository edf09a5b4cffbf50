#include "analysis/snapshot/sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

namespace tidemark::snapshot {
namespace {

/// What one frame says.
struct Clues {
    bool python = false;
    bool inTorch = false;  ///< In the parts of PyTorch that only pass a call on.
    bool forward = false;
    std::optional<Activity> activity;
    std::string_view operation, node;
};

/// The name that follows `prefix` in a C++ function's.
std::string_view nameAfter(std::string_view function, std::string_view prefix) {
    if (!function.starts_with(prefix)) return {};
    function.remove_prefix(prefix.size());
    const std::size_t end = function.find_first_of(":(<");
    return end != std::string_view::npos && function[end] == ':' ? function.substr(0, end) : std::string_view();
}

Clues cluesOf(const Frame& frame) {
    Clues clues{.python = frame.file.ends_with(".py") || frame.file.starts_with('<')};
    if (!clues.python) {
        clues.operation = nameAfter(frame.name, "at::_ops::");
        clues.node = nameAfter(frame.name, "torch::autograd::generated::");
        if (clues.node == "details") clues.node = {};
        if (frame.name.starts_with("torch::autograd::Engine::")) clues.activity = Activity::Backward;
        return clues;
    }
    std::string path = '/' + frame.file;
    std::ranges::replace(path, '\\', '/');
    const auto within = [&](std::string_view folder) { return path.find(folder) != std::string::npos; };
    const bool torch = within("/torch/") && (within("-packages/torch/") || !within("-packages/"));
    const bool optimizer = torch && within("/torch/optim/");
    clues.inTorch = torch && !within("/torch/distributed/") && (!optimizer || path.ends_with("/optimizer.py"));
    clues.forward = frame.name == "forward" && !torch;
    if (optimizer) {
        clues.activity = Activity::Optimizer;
    } else if (torch && path.ends_with("/checkpoint.py") &&
               (frame.name == "recompute_fn" || frame.name == "backward")) {
        clues.activity = Activity::Recomputation;
    } else if (frame.name == "backward" || frame.name == "_engine_run_backward") {
        clues.activity = Activity::Backward;
    } else if (frame.name == "forward" || frame.name == "_call_impl") {
        clues.activity = Activity::Forward;
    } else if (torch && within("/nn/modules/") && (frame.name == "_apply" || frame.name == "__init__")) {
        clues.activity = Activity::Earlier;
    }
    return clues;
}

/// The innermost clue decides, but a forward pass within a checkpoint's backward is a recomputation.
Activity activityOf(const Stack& stack, const std::vector<Clues>& clues) {
    std::optional<Activity> found;
    for (const int frame : stack) {
        if (!found) found = clues[frame].activity;
        if (found == Activity::Forward && clues[frame].activity == Activity::Recomputation)
            return Activity::Recomputation;
    }
    return found.value_or(Activity::Other);
}

std::string placeOf(const Frame& frame) {
    return fmt::format("{}:{}", frame.file.substr(frame.file.find_last_of("/\\") + 1), frame.line);
}

/// The model's own file says more than a library that it calls, and any file says more than PyTorch's.
void nameSite(Site& site, const std::vector<Frame>& frames, const std::vector<Clues>& clues) {
    Stack telling;
    std::ranges::copy_if(site.frames, std::back_inserter(telling),
                         [&](int frame) { return clues[frame].python && !clues[frame].inTorch; });
    if (telling.empty())
        std::ranges::copy_if(site.frames, std::back_inserter(telling), [&](int frame) { return clues[frame].python; });
    const auto node = std::ranges::find_if(site.frames, [&](int frame) { return !clues[frame].node.empty(); });
    if (node != site.frames.end() && (telling.empty() || node < std::ranges::find(site.frames, telling.front()))) {
        site.label = clues[*node].node;
    } else if (telling.empty()) {
        site.label = "No Python frame";
    } else {
        auto chosen = telling.begin();
        const auto model = std::ranges::find_if(telling, [&](int frame) { return clues[frame].forward; });
        while (model != telling.end() && frames[*chosen].file != frames[*model].file) ++chosen;
        site.label = placeOf(frames[*chosen]) + ' ' + frames[*chosen].name;
        if (++chosen != telling.end()) site.caller = placeOf(frames[*chosen]);
    }
}

Site siteOf(const Stack& stack, const std::vector<Clues>& clues) {
    Site site{.activity = activityOf(stack, clues)};
    for (const int frame : stack) {
        const Clues& clue = clues[frame];
        // Below the operator that does the work are those that only make its result.
        const bool isWork = site.operation.empty() && !clue.operation.empty() && !clue.operation.starts_with("empty") &&
                            !clue.operation.starts_with("new_empty") && !clue.operation.starts_with("resize");
        if (isWork) site.operation = clue.operation;
        if (clue.python || isWork || !clue.node.empty()) site.frames.push_back(frame);
    }
    return site;
}

}  // namespace

std::string_view labelOf(Activity activity) {
    static constexpr std::array<std::string_view, activityCount> labels{
        "Weights, or before the history", "Optimizer", "Backward", "Forward", "Recomputation", "Other"};
    return labels[static_cast<std::size_t>(activity)];
}

Sites::Sites(const Snapshot& snapshot) : byStack_{1} {
    // Backward runs on a thread of its own, so where only Python's frames are recorded it has none.
    const bool traced = std::ranges::any_of(snapshot.gpus, [](const Gpu& gpu) {
        return std::ranges::any_of(gpu.events, [](const Event& event) { return event.stack != 0; });
    });
    all.push_back({.label = "Allocated before recording began", .activity = Activity::Earlier});
    all.push_back({.label = traced ? "No Python frame, as in backward" : "No stack recorded",
                   .activity = traced ? Activity::Backward : Activity::Other});
    std::vector<Clues> clues;
    for (const Frame& frame : snapshot.frames) clues.push_back(cluesOf(frame));
    std::map<std::pair<Activity, Stack>, int> known;
    for (std::size_t stack = 1; stack < snapshot.stacks.size(); ++stack) {
        Site site = siteOf(snapshot.stacks[stack], clues);
        const auto [entry, isNew] = known.try_emplace({site.activity, site.frames}, static_cast<int>(all.size()));
        byStack_.push_back(entry->second);
        if (!isNew) continue;
        nameSite(site, snapshot.frames, clues);
        all.push_back(std::move(site));
    }
}

std::string textOf(const Frame& frame) {
    if (frame.line > 0) return fmt::format("{}:{} {}", frame.file, frame.line, frame.name);
    return frame.name.substr(0, frame.name.find('(', 1));
}

}  // namespace tidemark::snapshot
