#include "ui/shell/file_actions.h"

#include <QApplication>
#include <QDir>
#include <QScopeGuard>
#include <QWidget>

#include "src/document/document.h"
#include "src/document/paths.h"
#include "src/io/files.h"
#include "src/io/project/project_file.h"
#include "src/io/schedule_file.h"
#include "src/io/snapshot/snapshot_file.h"
#include "ui/shell/dialogs.h"
#include "ui/shell/habits.h"
#include "ui/shell/questions.h"
#include "ui/shell/samples.h"
#include "ui/shell/sizes_dialog.h"
#include "ui/snapshot/open_snapshot.h"
#include "ui/theme/words.h"
#include "ui/widgets/file_dialogs.h"

namespace tidemark {
namespace {

constexpr const char* modelPatterns = "*.pt2 *.onnx *.json *.dot *.gv";

bool isSample(const std::filesystem::path& file) {
    return std::ranges::count(bundledSamples(), QFileInfo(textOf(file)).canonicalFilePath(), &Sample::file) > 0;
}

}  // namespace

FileActions::FileActions(QWidget& window, Document& document, OpenSnapshot& snapshot, Habits& habits, Setup setup)
    : window_(window), document_(document), snapshot_(snapshot), habits_(habits), firstSetup_(std::move(setup)) {
    document.mayDiscard = [this] { return mayDiscard(); };
    document.mayLose = [this](const auto& unmatched) { return askToLose(&window_, unmatched); };
    document.askSizes = [this](const auto& names, auto& sizes) { return askSizes(&window_, names, sizes); };
    connect(&document, &Document::opened, this, &FileActions::followOpened);
    connect(&snapshot, &OpenSnapshot::opened, this, [this] { habits_.addRecentFile(textOf(snapshot_.file())); });
}

void FileActions::followOpened() {
    const std::filesystem::path& project = document_.projectFile();
    modelFile_ = document_.model().file;
    // Unsaved work at this point is a reload or a recovery, and both know where the model is.
    const QString remembered = habits_.modelOf(textOf(project));
    if (!document_.hasUnsavedWork() && QFileInfo(remembered).fileName() == textOf(modelFile_.filename()) &&
        QFileInfo::exists(remembered))
        modelFile_ = pathOf(remembered);
    noticeNewExport();
    if (!project.empty() || !isSample(modelFile_))
        habits_.addRecentFile(textOf(project.empty() ? modelFile_ : project));
}

bool FileActions::noticeNewExport() {
    std::error_code absent;
    const auto time = std::filesystem::last_write_time(modelFile_, absent);
    return !absent && std::exchange(modelTime_, time) != time;
}

QString FileActions::title() const {
    const auto& project = document_.projectFile();
    if (project.empty() && document_.model().config) return literal(document_.model().config->name);
    return literal((project.empty() ? document_.model().file : project).filename().string());
}

std::filesystem::path FileActions::besideTheWork(const QString& suffix) const {
    const std::filesystem::path& work = document_.projectFile().empty() ? modelFile_ : document_.projectFile();
    return (isSample(work) ? pathOf(QDir::homePath()) : work.parent_path()) /
           (nameOfModel(work) + suffix.toStdString());
}

void FileActions::open(const std::filesystem::path& file) {
    if (snapshot::isPickle(file)) return snapshot_.open(file);
    document_.open({file, document_.isOpen() ? forAnotherModel(document_.setup()) : firstSetup_});
}

void FileActions::take(const std::filesystem::path& dropped) {
    // Plans, traces and some models are all JSON, so a file is told by what it holds.
    QFile file(textOf(dropped));
    const bool readable = document_.isOpen() && !snapshot::isPickle(dropped) && QFileInfo(file).isFile() &&
                          file.open(QIODevice::ReadOnly);
    const QByteArray start = readable ? file.read(1 << 20) : QByteArray();
    const bool isZip = start.startsWith("PK"), isGzip = start.startsWith("\x1f\x8b");
    if (!isZip && start.contains(R"("tidemark-plan")"))
        document_.importPlan(dropped);
    else if (!isZip && (isGzip || start.contains(R"("traceEvents")") || start.contains(R"("ph")")))
        document_.importTrace(dropped);
    else
        open(dropped);
}

void FileActions::askToOpen() {
    const auto file = askFileToOpen(
        &window_, "Open",
        QString("Models, projects and CUDA memory snapshots (%1 *.tidemark *.pickle *.pkl)").arg(modelPatterns));
    if (!file.empty()) open(file);
}

bool FileActions::askToOpenModel() {
    const auto file = askFileToOpen(&window_, "Open the snapshot's model",
                                    QString("Models and projects (%1 *.tidemark)").arg(modelPatterns));
    if (!file.empty()) open(file);
    return !file.empty();
}

bool FileActions::saveTo(const std::filesystem::path& file, FileStamp replaced) {
    QApplication::setOverrideCursor(Qt::WaitCursor);
    const auto restore = qScopeGuard(&QApplication::restoreOverrideCursor);
    if (!document_.jobs().attempt([&] { document_.saveProject(file, replaced); })) return false;
    habits_.addRecentFile(textOf(document_.projectFile()));
    habits_.setModelOf(textOf(document_.projectFile()), textOf(modelFile_));
    return true;
}

bool FileActions::save() {
    if (document_.projectFile().empty()) return saveAs();
    const FileStamp found = stampOf(document_.projectFile());
    if (found == FileStamp() || found == document_.projectStamp()) return saveTo(document_.projectFile(), found);
    const int answer =
        ask(&window_, title() + " has changed on disk",
            "Something else saved it after you opened it. Replacing it loses those changes.", {"Save as…", "Replace"});
    return answer == 0 ? saveAs() : answer == 1 && saveTo(document_.projectFile(), found);
}

bool FileActions::saveAs() {
    const QString suffix = QString::fromUtf8(projectExtension);
    for (auto file = besideTheWork(suffix);; file += projectExtension) {
        file = askFileToSave(&window_, "Save the project", textOf(file), "Tidemark project (*.tidemark)");
        if (file.empty()) return false;
        // A name such as "model.pt2" or "run 1.5" gets the suffix, and is asked about only if that file exists.
        if (textOf(file).endsWith(suffix, Qt::CaseInsensitive)) return saveTo(file, stampOf(file));
        if (!QFileInfo::exists(textOf(file) + suffix)) return saveTo(file += projectExtension, {});
    }
}

void FileActions::reloadModel(bool elsewhere) {
    const bool known = !elsewhere && QFileInfo(textOf(modelFile_)).isFile();
    const auto file =
        known ? modelFile_
              : askFileToOpen(&window_, "Choose the new export of " + literal(modelFile_.filename().string()),
                              QString("Models (%1)").arg(modelPatterns));
    if (!file.empty()) document_.reloadModel(file);
}

void FileActions::usePlan() {
    const bool isSchedule = document_.state().schedule != nullptr;
    const QString kind = isSchedule ? "schedule" : "plan";
    const auto file =
        askFileToSave(&window_, "Save the " + kind, textOf(besideTheWork('.' + kind + ".json")), "JSON (*.json)");
    const auto write = [&] {
        if (isSchedule)
            writeFile(file, scheduleText(document_.state().simulate()));
        else
            document_.savePlan(file);
    };
    if (!file.empty() && document_.jobs().attempt(write) && !isSchedule) showSnippets(&window_, document_, file);
}

bool FileActions::mayDiscard() {
    const int answer = ask(&window_, "Save your work on " + title() + "?",
                           "A project keeps the graph with your setup, plans and notes.", {"Save", "Discard"});
    return answer == 1 || (answer == 0 && save());
}

}  // namespace tidemark
