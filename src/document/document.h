#pragma once

#include <QUndoStack>

#include "analysis/checkpoint/plan_edit.h"
#include "analysis/support/unbound_sizes.h"
#include "src/document/search.h"
#include "src/document/view_memory.h"
#include "src/io/files.h"
#include "src/io/project/opening.h"

namespace tidemark {

/// Edits with the same gesture, such as those of one drag, are one undo step.
enum class Gesture : int { None };

/// The open model, the user's choices and their result. Only the GUI thread touches it. A change that fails is
/// reported through Jobs::failed and leaves everything as it was.
class Document : public QObject {
    Q_OBJECT

public:
    using Sizes = std::map<std::string, std::int64_t>;

    Document();

    bool isOpen() const { return state_.model != nullptr; }
    const State& state() const { return state_; }
    const Model& model() const { return *state_.model; }
    const Result& result() const { return *result_; }
    /// For a job, which may outlast it.
    std::shared_ptr<const Result> sharedResult() const { return result_; }
    /// The model's setup, or the one that is being built.
    const Setup& setup() const { return wantedSetup_ ? *wantedSetup_ : model().step.setup; }
    Jobs& jobs() { return jobs_; }
    Search& search() { return search_; }
    const Search& search() const { return search_; }
    QUndoStack& history() { return history_; }
    ViewMemory& views() { return views_; }

    void open(const OpenRequest& request);
    /// Carries all the work over to another export of the model, as one undo step. `sizes` are for those that only the
    /// new one leaves open.
    void reloadModel(const std::filesystem::path& file, const Sizes& sizes = {});
    /// The same for another capture of the model's config. An empty value leaves its choice to the config.
    void changeChoices(const ConfigChoices& typed);
    /// Those of the model's config, or of the capture that is under way. Only for a model that has a config.
    ConfigChoices choices() const;
    bool isCapturingAgain() const { return wantedChoices_.has_value(); }
    /// Opens a copy of unsaved work as the project, or the model, that it was made from.
    void recover(const std::filesystem::path& copy, const std::filesystem::path& projectFile,
                 const std::filesystem::path& modelFile, const std::function<void()>& onRecovered);
    /// With the setup that it was made for, as one undo step.
    void importPlan(const std::filesystem::path& file);
    void importTrace(const std::filesystem::path& file);
    /// Also drops a measured trace, which holds for one setup only.
    void changeSetup(const Setup& setup, const QString& title = "Change setup");
    /// Takes a simulated setup and plan as one undo step.
    void apply(const Scenario& scenario, const QString& title);
    /// For pictures that show no frontier.
    void searchOnlyForBudgets() { alwaysSearch_ = false; }

    Gesture beginGesture() { return Gesture{++gestures_}; }
    void change(const QString& title, State next, Gesture gesture = Gesture::None);
    /// If it leaves the plan as it is, `remark` says why.
    void edit(const PlanEdit& edit) { this->edit(edit, state_, Gesture::None); }
    /// Each move of a drag edits the state at its start, so that markers which it has swallowed come back.
    void edit(const PlanEdit& edit, const State& start, Gesture gesture);
    /// For the user. It comes with the next result, and goes with the next change.
    const QString& remark() const { return remark_; }
    void adopt(const FrontierPoint& point);
    void adoptBest();
    void adoptStrategy(const StrategyRequest& request, Gesture gesture = Gesture::None);
    /// The plan follows a drag; it follows a typed budget too, unless it is the user's own work.
    void setBudget(const std::optional<Budget>& budget, Gesture drag = Gesture::None);
    void pin(Range stages, bool pinned);
    void setRegionsOnly(bool regionsOnly);

    /// Empty until a project is opened or saved.
    const std::filesystem::path& projectFile() const { return projectFile_; }
    /// Of that file as it was opened or last saved here.
    FileStamp projectStamp() const { return projectStamp_; }
    bool hasUnsavedWork() const;
    std::string viewText() const;
    /// These throw InputError. A file with another stamp than `replaced` is someone else's work, and stays.
    void saveProject(const std::filesystem::path& file, FileStamp replaced = {});
    void savePlan(const std::filesystem::path& file);
    /// Asked before a newly read file replaces unsaved work.
    std::function<bool()> mayDiscard;
    /// Asked with what a new export no longer matches.
    std::function<bool(const std::vector<std::string>&)> mayLose;
    /// Asked for the sizes that a file leaves open, with those given so far. Without it, such a file is refused.
    std::function<bool(const std::vector<std::string>& names, Sizes& sizes)> askSizes;

    const Part& selection() const { return selection_; }
    void select(const Part& part);
    /// The instant whose tensors are listed; none for the peak.
    const std::optional<Run>& instant() const { return instant_; }
    void selectInstant(const std::optional<Run>& instant);

Q_SIGNALS:
    /// Also after a new export was reloaded, or that was undone.
    void opened();
    void projectSaved();
    /// The model, or the setup that the controls should show, is another.
    void modelChanged();
    void stateChanged();
    void resultChanged();
    void selectionChanged();

private:
    class Swap;
    struct Arrival;
    void arrive(const Arrival& arrival);
    bool mayReplace();
    void recapture(const ConfigChoices& typed, const Setup& wanted);
    /// On the GUI thread, ends a reload. False if the user changed the work meanwhile, so that it must be carried
    /// again.
    bool takeOver(const QString& title, const Arrival& arrival, const State& carried,
                  const std::vector<std::string>& unmatched);
    bool gotSizes(const UnboundSizes& unbound, Sizes& sizes);
    /// Leaves nothing behind that refers to the graph before.
    void enterGraph(State state, std::shared_ptr<const Result> result, const QJsonObject& view);
    void enter(State state);
    /// An undo step to a state of another graph.
    void changeGraph(const QString& title, const State& next, std::shared_ptr<const Result> result);
    void evaluateState();
    void followFrontier();
    State withBestPlan(const State& state) const;
    /// Without a plan, the present one is carried over.
    void rebuild(const QString& title, std::function<ModelPtr(const Job&)> build, const std::optional<Plan>& plan = {});
    void useSetup(const Setup& setup, const QString& title, const std::optional<Plan>& plan);

    State state_;
    std::shared_ptr<const Result> result_;
    std::optional<Setup> wantedSetup_;
    std::optional<ConfigChoices> wantedChoices_;  ///< As typed.
    std::filesystem::path projectFile_;
    FileStamp projectStamp_{};
    State saved_;  ///< As opened or last saved; without a model if no file has that state.
    Plan exportedPlan_;
    QString remark_;
    Part selection_;
    std::optional<Run> instant_;
    bool alwaysSearch_ = true;
    int gestures_ = 0;
    QUndoStack history_;
    ViewMemory views_;
    Jobs jobs_;
    Search search_{jobs_};
    Lane loadLane_{jobs_}, setupLane_{jobs_}, proposalLane_{jobs_}, evaluateLane_{jobs_};
};

}  // namespace tidemark
