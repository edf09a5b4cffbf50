#pragma once

#include <span>
#include <string>

#include "analysis/checkpoint/plan.h"

// What PyTorch can apply without changing training. Each function gives the reason against, or nothing.
namespace tidemark {

/// The reason against anything but regions on single modules, for a target that takes no more.
std::string onlyWholeModules(const Target& target);

std::string whyNotRecompute(const Step& step, std::span<const CallId> members);

/// For a kernel outside every region.
std::string whyNotDrop(const Step& step, int kernel);

/// For a kernel in an outermost region and in none nested within it.
std::string whyNotKeep(const Step& step, int kernel);

/// What leaves the device if the kernel is offloaded.
const Storage& offloadedResultOf(const Step& step, int kernel);
std::string whyNotOffload(const Step& step, int kernel);
/// Anything of this step.
std::string whyNotOffload(const Step& step);
std::string whyNotOffload(const Step& step, const BoundPlan::Offloaded& offloaded);
std::string whyNotFitHost(const Step& step, const BoundPlan& plan);

/// All of the above, how the elements lie to each other, and whether the target allows them as well as the step's own
/// does. The plan must be normalized.
std::string whyNotApply(const Step& step, const BoundPlan& plan, const Target& target = {});

/// Whether the plan depends on facts that only `tidemark.capture` records, and the graph lacks that record.
bool isUnverified(const Step& step, const BoundPlan& plan);

/// Also gives the reason for each element that it leaves out.
BoundPlan bindWhatFits(const Step& step, const Plan& plan, std::vector<std::string>& leftOut);

}  // namespace tidemark
