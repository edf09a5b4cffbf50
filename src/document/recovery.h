#pragma once

#include <QDateTime>
#include <QLockFile>
#include <QTimer>
#include <list>

#include "src/document/document.h"

namespace tidemark {

/// Keeps a copy of a document's unsaved work, and finds the copies of windows that ended without closing.
class Recovery : public QObject {
public:
    /// A lock tells a running window's copy from an abandoned one.
    struct Copy {
        explicit Copy(const QString& stem);
        void remove() const;

        QString stem;  ///< The path, less ".tidemark", ".ini" and ".lock".
        QLockFile lock;
        QString projectFile, modelFile;  ///< What was open. The first may be empty.
        QDateTime time;
    };

    Recovery(Document& document, const QString& folder);
    ~Recovery() override;

    /// The latest abandoned copy that is still on offer, or null.
    const Copy* abandoned() const { return abandoned_.empty() ? nullptr : &abandoned_.front(); }
    void recover();
    void discard();
    /// The user has saved the work, or chosen to lose it.
    void finish();

    std::function<void()> onOfferChanged;

private:
    void findAbandoned(const QString& folder);
    void follow();
    void write();

    Document& document_;
    Copy own_;
    std::list<Copy> abandoned_;
    std::list<Copy> recovered_;  ///< Removed once this window's own copy or a save has their work.
    bool written_ = false, failing_ = false;
    QTimer timer_;
    Jobs jobs_;  ///< Not the document's: this work has no name and no Stop.
    std::optional<Lane> lane_{std::in_place, jobs_};
};

}  // namespace tidemark
