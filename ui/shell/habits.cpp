#include "ui/shell/habits.h"

#include <QFileInfo>

namespace tidemark {

Habits::Habits(const QString& folder) {
    if (!folder.isEmpty()) settings_ = std::make_unique<QSettings>(folder + "/window.ini", QSettings::IniFormat);
}

QVariant Habits::value(const QString& key, const QVariant& otherwise) const {
    return settings_ ? settings_->value(key, otherwise) : otherwise;
}

void Habits::setValue(const QString& key, const QVariant& value) {
    if (settings_) settings_->setValue(key, value);
}

void Habits::addRecentFile(const QString& file) {
    constexpr int most = 8;
    QStringList files = recentFiles();
    files.removeAll(file);
    files.prepend(file);
    setValue("recent", files.mid(0, most));
    Q_EMIT recentFilesChanged();
}

void Habits::clearRecentFiles() {
    setValue("recent", QStringList());
    Q_EMIT recentFilesChanged();
}

void Habits::setModelOf(const QString& project, const QString& model) {
    QVariantMap models = value("models").toMap();
    models.removeIf([](QVariantMap::iterator entry) { return !QFileInfo::exists(entry.key()); });
    models[project] = model;
    setValue("models", models);
}

}  // namespace tidemark
