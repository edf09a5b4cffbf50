#include "src/document/recovery.h"

#include <QDir>
#include <QSettings>
#include <QUuid>

#include "src/document/paths.h"
#include "src/document/project_state.h"
#include "src/io/project/project_file.h"

namespace tidemark {

Recovery::Copy::Copy(const QString& stem) : stem(stem), lock(stem + ".lock") {
    lock.setStaleLockTime(0);  // Only the end of its process frees a lock.
}

void Recovery::Copy::remove() const {
    const QFileInfo own(stem);
    for (const QFileInfo& file : own.dir().entryInfoList({own.fileName() + ".*"}, QDir::Files))
        if (file.suffix() != "lock") QFile::remove(file.filePath());
}

Recovery::Recovery(Document& document, const QString& folder)
    : document_(document), own_(folder + '/' + QUuid::createUuid().toString(QUuid::Id128)) {
    QDir().mkpath(folder);
    QFile::setPermissions(folder, QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
    findAbandoned(folder);
    own_.lock.tryLock();
    timer_.setSingleShot(true);
    timer_.setInterval(1500);
    connect(&timer_, &QTimer::timeout, this, &Recovery::write);
    connect(&document, &Document::stateChanged, this, &Recovery::follow);
    connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
        if (!std::exchange(failing_, true))
            Q_EMIT document_.jobs().failed("Unsaved work would not survive a crash. " + message);
    });
}

Recovery::~Recovery() {
    lane_.reset();
}

void Recovery::findAbandoned(const QString& folder) {
    for (const QFileInfo& file : QDir(folder).entryInfoList({"*.tidemark"}, QDir::Files, QDir::Time)) {
        Copy& copy = abandoned_.emplace_back(folder + '/' + file.completeBaseName());
        const QSettings origin(copy.stem + ".ini", QSettings::IniFormat);
        copy.projectFile = origin.value("project").toString();
        copy.modelFile = origin.value("model").toString();
        copy.time = file.lastModified();
        if (!copy.lock.tryLock()) abandoned_.pop_back();
    }
    // Windows that ended with nothing unsaved leave only a lock.
    for (const QFileInfo& file : QDir(folder).entryInfoList({"*.lock"}, QDir::Files)) {
        Copy copy(folder + '/' + file.completeBaseName());
        if (copy.lock.tryLock() && !QFile::exists(copy.stem + ".tidemark")) copy.remove();
    }
}

void Recovery::recover() {
    const Copy& copy = abandoned_.front();
    document_.recover(pathOf(copy.stem + ".tidemark"), pathOf(copy.projectFile), pathOf(copy.modelFile),
                      [this, stem = copy.stem] {
                          const auto taken = std::ranges::find(abandoned_, stem, &Copy::stem);
                          if (taken != abandoned_.end()) recovered_.splice(recovered_.end(), abandoned_, taken);
                          write();
                          if (onOfferChanged) onOfferChanged();
                      });
}

void Recovery::discard() {
    abandoned_.front().remove();
    abandoned_.pop_front();
    if (onOfferChanged) onOfferChanged();
}

void Recovery::finish() {
    timer_.stop();
    lane_.emplace(jobs_);  // Waits for a write that is under way.
    written_ = false;
    own_.remove();
    for (const Copy& copy : recovered_) copy.remove();
    recovered_.clear();
}

void Recovery::follow() {
    if (!document_.hasUnsavedWork()) {
        if (written_) finish();
    } else if (!timer_.isActive()) {
        timer_.start();
    }
}

void Recovery::write() {
    if (!document_.hasUnsavedWork()) return;
    written_ = true;
    lane_->follow([this, state = document_.state(), view = document_.viewText(), stem = own_.stem,
                   projectFile = document_.projectFile(), replaced = recovered_.size()](const Job& job) {
        Project project = projectOf(state);
        project.view = view;
        // Until the copy is replaced, it must not be taken for a copy of another project.
        QSettings origin(stem + ".ini", QSettings::IniFormat);
        if (origin.value("project").toString() != textOf(projectFile)) origin.remove("project");
        origin.setValue("model", textOf(state.model->file));
        origin.sync();
        writeProject(pathOf(stem + ".tidemark"), project, job.stop);
        origin.setValue("project", textOf(projectFile));
        origin.sync();
        job.deliver([this, replaced] {
            failing_ = false;
            if (replaced != recovered_.size()) return;
            for (const Copy& copy : recovered_) copy.remove();
            recovered_.clear();
        });
    });
}

}  // namespace tidemark
