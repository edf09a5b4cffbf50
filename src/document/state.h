#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "analysis/checkpoint/crossings.h"
#include "analysis/checkpoint/markers.h"
#include "analysis/graph/short_names.h"
#include "analysis/simulation/simulation.h"
#include "src/io/config/config_file.h"
#include "src/io/project/note.h"
#include "src/layout/outline.h"

// The values that the window shows. Jobs share them, so those behind a pointer never change.
namespace tidemark {

/// A baseline with what the views draw of it. Making one works out all of the baseline, so the GUI thread never does.
struct Model {
    Model(std::filesystem::path file, std::optional<ModelConfig> config, BaselinePtr base);
    /// Another baseline of the same graph.
    Model(const Model& other, BaselinePtr base) : Model(other.file, other.config, std::move(base)) {}

    MarkerEditor editor() const { return {step, stages}; }
    /// Whether the device's line is worth the room in a chart.
    bool nearsDevice() const { return step.setup.device.capacity / 8 * 5 < plainNeededBytes; }
    /// Equal sizes may have been given in other words, or left as exported.
    bool sharesSetupWith(const Model& other) const;
    /// The operators that these stages run.
    Part partOf(Range stretch) const;
    /// The stages that run any of these operators.
    Range stagesOf(const Part& part) const;
    /// The forward kernels of these operators.
    Range kernelsOf(Range ops) const;

    std::filesystem::path file;
    std::optional<ModelConfig> config;
    BaselinePtr baseline;
    const Step& step;
    const Stages& stages;
    const Evaluation& plain;
    Bytes plainNeededBytes;
    Costs costs;
    Outline outline;
    ShortNames names;

private:
    std::vector<int> firstKernel_;  ///< Of each operator or a later one, and one entry for the end.
};

using ModelPtr = std::shared_ptr<const Model>;

/// Where a plan came from.
enum class Origin : std::uint8_t {
    Nowhere,
    Best,  ///< The frontier's plan for the budget. It follows both as they change.
    Strategy,
    Frontier,
    File,
    Hand,
};

struct State;
struct Result;

/// A setup, plan and budget that the user keeps, to compare or to come back to.
struct NamedPlan {
    /// Simulates the state. Its plan no longer follows the budget.
    static NamedPlan of(std::string name, State state);

    std::string name;
    std::shared_ptr<const State> state;  ///< Of the same graph, and without plans or notes of its own.
    std::shared_ptr<const Result> result;

    bool operator==(const NamedPlan&) const = default;
};

/// All that undo restores.
struct State {
    ModelPtr model;
    MarkedPlan marked;
    Origin origin = Origin::Nowhere;
    StrategyRequest request;                     ///< For Origin::Strategy.
    std::shared_ptr<const Evaluation> schedule;  ///< In place of the plan, for a result that PyTorch cannot apply.
    std::shared_ptr<const Plan> intended;        ///< The plan before a setup left parts of it out.
    std::optional<Budget> budget;
    std::vector<int> pinned;  ///< Stages, ascending.
    bool regionsOnly = false;
    std::vector<NamedPlan> plans;
    std::vector<Note> notes;

    Target target() const { return Target::wholeModulesIf(regionsOnly); }
    /// Its edits stay within the target, unlike those of the model's own.
    MarkerEditor editor() const { return {model->step, model->stages, target()}; }
    bool deviceDecides() const { return !model->baseline->bytesOf(budget); }
    Bytes limit() const { return model->baseline->limit(budget); }
    /// One pass of the simulator on the model's baseline.
    Simulation simulate() const;
    State withPlan(MarkedPlan plan, Origin from) const;
    /// The same choices under another setup of the same graph.
    State carriedTo(ModelPtr other) const;
    bool sameAs(const State& other) const;
};

/// A state's simulation with what the views draw of it. It lags the state by one job, so it brings its own model.
struct Result : Simulation {
    explicit Result(const State& state);

    /// The run at which a kernel runs, or the peak's if it does not.
    int runOf(const std::optional<Run>& instant) const;

    /// Whether these forward kernels lie in a region that runs again, and keeps none of them.
    bool recomputesWhole(Range kernels) const;
    /// How much of what these forward kernels save is made again rather than held, from 0 to 1.
    double recomputedShare(Range kernels) const;
    /// How much waits on the host, in the same measure.
    double offloadedShare(Range kernels) const;

    ModelPtr model;
    std::string planInWords;
    std::vector<int> repeats;      ///< How often each forward kernel runs again.
    std::vector<Bytes> offloaded;  ///< Of each forward kernel's outputs.
    std::vector<CutBytes> cuts;    ///< By place.
};

}  // namespace tidemark
