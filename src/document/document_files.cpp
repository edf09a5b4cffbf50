#include <QJsonDocument>

#include "src/document/document.h"
#include "src/document/layout_question.h"
#include "src/document/paths.h"
#include "src/document/project_state.h"
#include "src/io/files.h"
#include "src/io/plan_file.h"
#include "src/io/project/new_export.h"
#include "src/io/project/project_file.h"

namespace tidemark {
namespace {

std::filesystem::file_time_type timeOfChange(const std::filesystem::path& file) {
    std::error_code absent;
    return std::filesystem::last_write_time(file, absent);
}

CaptureRequest namingStages(const std::string& model, ConfigChoices choices, const Job& job) {
    return {std::move(choices),
            [model, &job](const std::string& stage) { job.rename(QString::fromStdString(model + ": " + stage)); }};
}

}  // namespace

/// What a job has read, ready to replace the document's contents.
struct Document::Arrival {
    Arrival(Opened opened, const std::filesystem::path& modelFile, const Job& job)
        : view(QJsonDocument::fromJson(QByteArray::fromStdString(opened.project.view)).object()),
          state(stateOf(std::move(opened), modelFile, job.stop)),
          result(std::make_shared<const Result>(state)) {}

    QJsonObject view;
    State state;
    std::shared_ptr<const Result> result;
    std::filesystem::path projectFile;
    FileStamp projectStamp{};
    bool unsaved = false;
    bool planForBudget = false;
};

void Document::arrive(const Arrival& arrival) {
    history_.clear();
    projectFile_ = arrival.projectFile;
    projectStamp_ = arrival.projectStamp;
    saved_ = arrival.unsaved ? State() : arrival.state;
    exportedPlan_ = {};
    enterGraph(arrival.state, arrival.result, arrival.view);
    if (!arrival.planForBudget) return;
    adoptBest();
    history_.clear();
}

bool Document::mayReplace() {
    return !hasUnsavedWork() || !mayDiscard || mayDiscard();
}

void Document::open(const OpenRequest& request) {
    loadLane_.replace("Reading " + textOf(fileWithin(request.file).filename()), [this, request](const Job& job) {
        const FileStamp stamp = isProject(request.file) ? stampOf(request.file) : FileStamp();
        std::optional<Opened> read;
        try {
            OpenRequest watched = request;
            watched.capture = namingStages(nameOfModel(fileWithin(request.file)), request.capture.choices, job);
            read = openFile(watched, job.stop);
        } catch (const UnboundSizes& unbound) {
            return job.deliver([this, request, unbound] {
                if (OpenRequest sized = request; gotSizes(unbound, sized.setup.dims)) open(sized);
            });
        }
        Opened& opened = *read;
        job.rename("Simulating the step");
        const auto file = std::filesystem::absolute(fileWithin(request.file)).lexically_normal();
        const auto projectFile = opened.isProject ? file : "";
        const auto modelFile = opened.isProject ? file.parent_path() / opened.project.modelFile : file;
        Arrival arrival = namingFile(request.file, [&] { return Arrival(std::move(opened), modelFile, job); });
        if (request.globalBatch > 0)
            arrival.view[layoutQuestion::view] =
                QJsonObject{{layoutQuestion::globalBatch, static_cast<qint64>(request.globalBatch)}};
        arrival.projectFile = projectFile;
        arrival.projectStamp = stamp;
        arrival.unsaved = !projectFile.empty() && !request.capture.choices.empty();
        arrival.planForBudget = request.budget && request.plan.empty();
        throwIfStopped(job.stop);
        job.deliver([this, request, arrival] {
            if (!mayReplace()) return;
            // The prompt may have saved over the very file that was read.
            stampOf(arrival.projectFile) == arrival.projectStamp ? arrive(arrival) : open(request);
        });
    });
}

void Document::recover(const std::filesystem::path& copy, const std::filesystem::path& projectFile,
                       const std::filesystem::path& modelFile, const std::function<void()>& onRecovered) {
    loadLane_.replace("Recovering", [=, this](const Job& job) {
        Opened opened = openFile({copy}, job.stop);
        const auto model = modelFile.parent_path() / opened.project.modelFile;
        Arrival arrival(std::move(opened), model, job);
        arrival.projectFile = projectFile;
        // A project that was saved after the copy counts as changed by someone else.
        if (timeOfChange(projectFile) <= timeOfChange(copy)) arrival.projectStamp = stampOf(projectFile);
        arrival.unsaved = true;
        job.deliver([this, arrival, onRecovered] {
            if (!mayReplace()) return;
            arrive(arrival);
            onRecovered();
        });
    });
}

void Document::reloadModel(const std::filesystem::path& file, const Sizes& sizes) {
    loadLane_.replace("Reading " + textOf(file.filename()), [=, this, state = state_](const Job& job) {
        Project project = projectOf(state);
        std::vector<std::string> unmatched;
        try {
            unmatched = takeNewExport(project, file, sizes, job.stop, namingStages(nameOfModel(file), {}, job));
        } catch (const UnboundSizes& unbound) {
            return job.deliver([=, this] {
                if (Sizes more = sizes; gotSizes(unbound, more)) reloadModel(file, more);
            });
        }
        Arrival arrival({simulate(project.graph, project.present, job.stop), project}, std::filesystem::absolute(file),
                        job);
        throwIfStopped(job.stop);
        job.deliver([=, this] {
            if (!takeOver("Reload model", arrival, state, unmatched)) reloadModel(file, sizes);
        });
    });
}

bool Document::takeOver(const QString& title, const Arrival& arrival, const State& carried,
                        const std::vector<std::string>& unmatched) {
    // A best plan that is found anew is no work of the user's, however it moved meanwhile.
    const bool replanned = arrival.planForBudget && state_.origin == Origin::Best;
    if (!sameWork(carried, replanned ? state_.withPlan(carried.marked, Origin::Best) : state_)) return false;
    if (!unmatched.empty() && mayLose && !mayLose(unmatched)) return true;
    const State& next = arrival.state;
    changeGraph(title, arrival.planForBudget ? next.withPlan(next.marked, Origin::Best) : next, arrival.result);
    return true;
}

ConfigChoices Document::choices() const {
    return withChoices(model().config->asked, wantedChoices_.value_or(ConfigChoices()));
}

void Document::changeChoices(const ConfigChoices& typed) {
    const ConfigChoices wanted = withChoices(choices(), typed);
    if (wanted == choices()) {
        Q_EMIT modelChanged();
        return;
    }
    ConfigChoices all;
    for (const ConfigOption& option : configOptions())
        all[option.name] = wanted.contains(option.name) ? wanted.at(option.name) : "";
    recapture(all, setup());
}

void Document::recapture(const ConfigChoices& typed, const Setup& wanted) {
    setupLane_.cancel();
    wantedChoices_ = typed;
    wantedSetup_ = wanted;
    loadLane_.replace("Looking for Python", [=, this, state = state_](const Job& job) {
        Project project = projectOf(state);
        project.present.setup = wanted;
        // LoRA moves every module, and the planner's plan is had again at once.
        if (state.origin == Origin::Best) replacePlan(project.present, {}, false);
        const std::vector<std::string> unmatched = namingFile(project.config->name, [&] {
            return captureAgain(project, {}, namingStages(project.config->name, typed, job), job.stop);
        });
        job.rename("Simulating the step");
        Arrival arrival({simulate(project.graph, project.present, job.stop), project}, state.model->file, job);
        arrival.planForBudget = state.origin == Origin::Best;
        throwIfStopped(job.stop);
        job.deliver([=, this] {
            // The user may have changed the setup meanwhile. The capture is cached by now.
            if (wantedSetup_.value_or(wanted) != wanted || !takeOver("Capture again", arrival, state, unmatched))
                recapture(typed, setup());
        });
    });
    Q_EMIT modelChanged();
}

bool Document::gotSizes(const UnboundSizes& unbound, Sizes& sizes) {
    if (!askSizes) Q_EMIT jobs_.failed(unbound.what());
    return askSizes && askSizes(unbound.names, sizes);
}

bool Document::hasUnsavedWork() const {
    if (!isOpen() || sameWork(state_, saved_)) return false;
    if (!saved_.model || !projectFile_.empty() || !state_.plans.empty() || !state_.notes.empty()) return true;
    // On a bare model, a setup or a planner's plan is had again with a click.
    if (state_.origin != Origin::Hand && state_.pinned.empty()) return false;
    // Naming a plan is too slow for every frame of a drag.
    if (!state_.intended && exportedPlan_ == Plan{}) return !state_.marked.plan.empty();
    const Plan plan = state_.intended ? *state_.intended : namePlan(model().step, state_.marked.plan);
    return plan != exportedPlan_ && plan != Plan{};
}

std::string Document::viewText() const {
    return QJsonDocument(views_.saved()).toJson(QJsonDocument::Compact).toStdString();
}

void Document::saveProject(const std::filesystem::path& file, FileStamp replaced) {
    Project project = projectOf(state_);
    project.view = viewText();
    projectStamp_ = replaceProject(file, project, replaced);
    projectFile_ = std::filesystem::absolute(file).lexically_normal();
    saved_ = state_;
    Q_EMIT projectSaved();
    Q_EMIT stateChanged();
}

void Document::savePlan(const std::filesystem::path& file) {
    writeFile(file, planText(state_.simulate()));
    exportedPlan_ = namePlan(model().step, state_.marked.plan);
    Q_EMIT stateChanged();
}

}  // namespace tidemark
