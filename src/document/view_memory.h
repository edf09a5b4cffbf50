#pragma once

#include <QJsonObject>
#include <QObject>
#include <functional>
#include <map>

namespace tidemark {

/// How the views were left, such as what is unfolded and zoomed, for the project file. Undo leaves it alone.
class ViewMemory : public QObject {
public:
    /// `restore` runs after each file is opened and its signals are sent. It gets an empty object for a bare model, and
    /// must check what it reads, since that comes from a file.
    void keep(QObject* owner, const QString& name, std::function<QJsonObject()> save,
              std::function<void(const QJsonObject&)> restore);

    /// With what was last restored for views that do not exist now.
    QJsonObject saved() const;
    void restore(const QJsonObject& views);

private:
    struct Keeper {
        QString name;
        std::function<QJsonObject()> save;
        std::function<void(const QJsonObject&)> restore;
    };
    std::multimap<const QObject*, Keeper> keepers_;
    QJsonObject restored_;
};

}  // namespace tidemark
