#include "src/document/view_memory.h"

namespace tidemark {

void ViewMemory::keep(QObject* owner, const QString& name, std::function<QJsonObject()> save,
                      std::function<void(const QJsonObject&)> restore) {
    keepers_.insert({owner, {name, std::move(save), std::move(restore)}});
    connect(owner, &QObject::destroyed, this, [this, owner] { keepers_.erase(owner); });
}

QJsonObject ViewMemory::saved() const {
    QJsonObject views = restored_;
    for (const auto& [owner, keeper] : keepers_) views[keeper.name] = keeper.save();
    return views;
}

void ViewMemory::restore(const QJsonObject& views) {
    restored_ = views;
    for (const auto& [owner, keeper] : keepers_) keeper.restore(views[keeper.name].toObject());
}

}  // namespace tidemark
