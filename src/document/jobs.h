#pragma once

#include <QObject>
#include <QString>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace tidemark {

class Lane;

/// All background work of one document.
class Jobs : public QObject {
    Q_OBJECT

public:
    bool busy() const;
    /// What is running, for the user; empty if nothing worth naming is.
    QString activity() const;
    void stop();
    /// Runs work on this thread, reporting an InputError as a job would. True if there was none.
    bool attempt(const std::function<void()>& work);

Q_SIGNALS:
    void changed();
    void failed(const QString& message);

private:
    friend class Lane;
    std::vector<Lane*> lanes_;
};

/// What work on a background thread knows of its lane.
struct Job {
    std::stop_token stop;
    /// Runs a function on the GUI thread, unless the job is stale by then.
    std::function<void(std::function<void()>)> deliver;
    std::function<void(QString)> rename;
};

/// One running job and one pending job, which the next replaces. Used from the GUI thread only.
class Lane : public QObject {
public:
    using Work = std::function<void(const Job&)>;

    explicit Lane(Jobs& jobs);
    ~Lane() override;

    /// Makes the running job stale and stops it. What the work throws is reported through Jobs::failed.
    void replace(QString title, Work work);
    /// Lets the running job deliver first, so that a stream of short jobs never starves the screen.
    void follow(Work work);
    /// Drops the pending job and all that the running one has yet to deliver.
    void cancel();
    bool busy() const { return thread_.joinable(); }

    std::function<void()> onIdle;

protected:
    void customEvent(QEvent* event) override;

private:
    friend class Jobs;
    void startPending();
    /// From the job's thread to the GUI's, under a lock of our own: ThreadSanitizer cannot see Qt's.
    void post(std::function<void()> call);

    Jobs& jobs_;
    QString title_;
    Work pending_;
    int generation_ = 0;
    std::mutex mailLock_;
    std::deque<std::function<void()>> mail_;
    std::jthread thread_;  ///< Last, so that it ends before what it uses.
};

}  // namespace tidemark
