#include "src/document/jobs.h"

#include <QCoreApplication>
#include <QStringList>
#include <algorithm>
#include <utility>

#include "analysis/support/error.h"

namespace tidemark {

bool Jobs::busy() const {
    return std::ranges::any_of(lanes_, &Lane::busy);
}

QString Jobs::activity() const {
    QStringList titles;
    for (const Lane* lane : lanes_)
        if (lane->busy() && !lane->title_.isEmpty()) titles << lane->title_;
    return titles.join(" · ");
}

void Jobs::stop() {
    for (Lane* lane : lanes_) {
        if (lane->title_.isEmpty()) continue;
        lane->pending_ = nullptr;
        lane->thread_.request_stop();
    }
}

bool Jobs::attempt(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const InputError& error) {
        Q_EMIT failed(error.what());
        return false;
    }
}

Lane::Lane(Jobs& jobs) : jobs_(jobs) {
    jobs_.lanes_.push_back(this);
}

Lane::~Lane() {
    std::erase(jobs_.lanes_, this);
}

void Lane::cancel() {
    ++generation_;
    pending_ = nullptr;
    thread_.request_stop();
}

void Lane::replace(QString title, Work work) {
    cancel();
    title_ = std::move(title);
    follow(std::move(work));
    Q_EMIT jobs_.changed();
}

void Lane::follow(Work work) {
    pending_ = std::move(work);
    if (!busy()) startPending();
}

void Lane::post(std::function<void()> call) {
    const std::scoped_lock lock(mailLock_);
    mail_.push_back(std::move(call));
    QCoreApplication::postEvent(this, new QEvent(QEvent::User));
}

void Lane::customEvent(QEvent* /*event*/) {
    std::unique_lock lock(mailLock_);
    const std::function<void()> call = std::move(mail_.front());
    mail_.pop_front();
    lock.unlock();
    call();
}

void Lane::startPending() {
    const auto deliver = [this, generation = generation_](std::function<void()> call) {
        post([this, generation, call = std::move(call)] {
            if (generation == generation_) call();
        });
    };
    const auto rename = [this, deliver](const QString& title) {
        deliver([this, title] {
            title_ = title;
            Q_EMIT jobs_.changed();
        });
    };
    thread_ = std::jthread([=, this, work = std::exchange(pending_, nullptr)](std::stop_token stop) {
        try {
            work({std::move(stop), deliver, rename});
        } catch (const Stopped&) {
            // The user asked for this, or a newer job did.
        } catch (const std::exception& error) {
            deliver([this, message = QString::fromUtf8(error.what())] { Q_EMIT jobs_.failed(message); });
        }
        post([this] {
            thread_.join();
            if (pending_)
                startPending();
            else if (onIdle)
                onIdle();
            Q_EMIT jobs_.changed();
        });
    });
}

}  // namespace tidemark
