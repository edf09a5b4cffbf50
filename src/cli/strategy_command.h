#pragma once

#include "analysis/checkpoint/budget.h"
#include "src/cli/options.h"

// `plan` and `frontier` with a named strategy.
namespace tidemark {

std::string strategyNames();

/// An interval means uniform, a budget in slots means revolve, and a node-link graph means free.
bool namesStrategy(const Options& options, const std::optional<Budget>& budget);

int runStrategyPlan(const Options& options, const std::optional<Budget>& given);
int runStrategyFrontier(const Options& options);

}  // namespace tidemark
