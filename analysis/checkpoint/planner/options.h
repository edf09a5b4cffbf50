#pragma once

#include "analysis/checkpoint/planner/scorer.h"
#include "analysis/checkpoint/planner/tradeoff.h"

namespace tidemark {

/// The stretches of two or more units that are worth treating as one.
std::vector<Range> longStretches(const SearchSpace& space);

/// Ways to treat a stretch, none of which beats another in all of held bytes, peak and time.
std::vector<Option> optionsFor(const SearchSpace& space, Range stretch, Scorer& scorer, Tradeoffs& tradeoffs);

/// Adds a region, removing the elements that could not stay beside it. With `nest`, regions inside it do stay.
void addRegion(const Step& step, BoundPlan& plan, const BoundPlan::Region& region, bool nest);

}  // namespace tidemark
