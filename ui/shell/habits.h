#pragma once

#include <QSettings>
#include <QStringList>
#include <memory>

namespace tidemark {

/// What the window remembers of one user between runs. None of it goes into a project.
class Habits : public QObject {
    Q_OBJECT

public:
    /// Without a folder nothing is remembered, as suits a picture drawn by the command.
    explicit Habits(const QString& folder);

    QVariant value(const QString& key, const QVariant& otherwise = {}) const;
    void setValue(const QString& key, const QVariant& value);

    /// Latest first.
    QStringList recentFiles() const { return value("recent").toStringList(); }
    void addRecentFile(const QString& file);
    void clearRecentFiles();

    /// Where a project's model was when the user last saved it; a project itself names no folder.
    QString modelOf(const QString& project) const { return value("models").toMap().value(project).toString(); }
    void setModelOf(const QString& project, const QString& model);

Q_SIGNALS:
    void recentFilesChanged();

private:
    std::unique_ptr<QSettings> settings_;
};

}  // namespace tidemark
