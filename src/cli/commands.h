#pragma once

#include "src/cli/input.h"

// Each command prints its result and gives the exit status. Bad input is an InputError.
namespace tidemark {

int runAnalyze(const Options& options);
int runPlan(const Options& options);
int runFrontier(const Options& options);
int runFit(const Options& options);
int runAdvise(const Options& options);
int runLayouts(const Options& options);
int runProfile(const Options& options);
int runSchedule(const Options& options);
int runAllocate(const Options& options);
int runExport(const Options& options);
int runSave(const Options& options);
int runDiff(const Options& options);

/// Says why a check on the file failed, and gives the exit status.
int overLimit(const std::string& file, const std::string& why);

/// Says so, and gives the exit status. `cause` is what holds the lowest peak, if that is known.
int nothingFits(const Options& options, const std::string& budget, Bytes lowest, const std::string& cause = {});

/// The same for the plan that came closest.
int nothingFits(const Options& options, const Simulation& closest, const std::string& remark = {});

/// The fastest plan within the budget, and what its search showed.
struct BestPlan {
    Simulation simulation;
    double leastStepSeconds = 0;
    std::string remark;
};

/// If there is none, it says so.
std::optional<BestPlan> bestPlanOrWhyNone(const Options& options, const Opened& input);

/// Writes the plan or schedule where `-o` asks, if it was given, and says if it does not fit.
void writePlan(const Options& options, const Simulation& planned);

/// The settings of `--framework`, written where `-o` asks, if it was given.
std::string writeSettings(const Options& options, const Simulation& planned);

/// Does what `--snippet` asks, if it was given.
void writeSnippet(const Options& options, const Simulation& planned);

}  // namespace tidemark
