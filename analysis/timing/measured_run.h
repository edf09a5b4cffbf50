#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/memory/evaluation.h"
#include "analysis/pricing/cost_model.h"

namespace tidemark {

/// What PyTorch's profiler recorded of a real step. It does not depend on a setup or a plan.
struct Trace {
    /// One ATen operator. A trace does not say which are kernels and which only call others, so it has them all.
    struct Launch {
        std::string name;       ///< As Kernel::name.
        int inner = 0;          ///< How many of the launches after it ran within it.
        double seconds = 0;     ///< Spent on the device that computes.
        double endSeconds = 0;  ///< Since the first launch began.
        Bytes live = 0;         ///< Allocated at its end, beyond what was there when the step began.
        Phase phase = Phase::Forward;
        bool repeat = false;  ///< A forward operator run again during backward.
    };

    std::string name;  ///< The file's, without folders.
    Backend backend = Backend::Cpu;
    std::vector<Launch> launches;        ///< In order; never empty.
    std::optional<Bytes> residentBytes;  ///< What was there when the step began, if the trace says.
    bool timed = true;                   ///< False for a GPU's trace without the GPU's own activity.
};

/// A trace laid over a prediction.
struct MeasuredRun {
    /// For each run of the schedule, the most bytes measured since the run before: draw it over Evaluation::live.
    /// It ends early where the trace does, as when that has no optimizer update.
    std::vector<Bytes> live;
    int matchedRuns = 0;      ///< How many of those runs were found in the trace.
    double matchedShare = 0;  ///< Of the runs or of the trace's kernels, whichever are more.
    bool lacksUpdate = false;
    Bytes peakBytes = 0;
    double stepSeconds = 0;        ///< 0 if the trace is not timed.
    Bytes predictedPeakBytes = 0;  ///< Of the runs that the trace covers.
    double predictedSeconds = 0;   ///< Likewise.

    /// "Measured peak 1.02 GiB, predicted 0.3% lower. Measured time 1.20 s, predicted 8.1% higher."
    std::string summary() const;
};

/// Never throws: a trace of another plan still gives a curve, and the summary says how little of it matched.
MeasuredRun alignTrace(const Step& step, const Evaluation& evaluation, const Trace& trace);

/// Gives the trace's time, and Kernel::measured, to every kernel found in it. The trace may have been recorded under
/// any plan, and must outlast this.
class TraceCosts final : public CostModel {
public:
    explicit TraceCosts(const Trace& trace) : trace_(trace) {}
    /// Throws InputError if the trace is of another model or kind of device, or the step is compiled.
    void price(Step& step) const override;

private:
    const Trace& trace_;
};

}  // namespace tidemark
