#pragma once

#include <QObject>
#include <filesystem>

#include "analysis/step/setup.h"
#include "src/io/files.h"

namespace tidemark {

class Document;
class Habits;
class OpenSnapshot;

/// Opening, saving and reloading, with the questions that keep work from being lost.
class FileActions : public QObject {
public:
    /// `setup` is for the first model that the user opens.
    FileActions(QWidget& window, Document& document, OpenSnapshot& snapshot, Habits& habits, Setup setup);

    /// A model gets the present setup, less what belongs to the model that is open. A project has its own.
    /// A snapshot opens beside the model.
    void open(const std::filesystem::path& file);
    /// A plan or a trace is imported; anything else is opened.
    void take(const std::filesystem::path& dropped);
    void askToOpen();
    /// False if the user cancels.
    bool askToOpenModel();
    /// These are false if nothing was saved.
    bool save();
    bool saveAs();
    /// Asks for the file if it is not where it was, or if `elsewhere`.
    void reloadModel(bool elsewhere);
    /// Whether the model's file has changed since it was read, or since this last said so.
    bool noticeNewExport();
    /// Saves the plan file and shows the code that applies it.
    void usePlan();
    bool mayDiscard();

    /// The project's file name, or the model's.
    QString title() const;

private:
    bool saveTo(const std::filesystem::path& file, FileStamp replaced);
    void followOpened();
    std::filesystem::path besideTheWork(const QString& suffix) const;

    QWidget& window_;
    Document& document_;
    OpenSnapshot& snapshot_;
    Habits& habits_;
    Setup firstSetup_;
    std::filesystem::path modelFile_;
    std::filesystem::file_time_type modelTime_;
};

}  // namespace tidemark
