#include "src/document/document.h"

#include <algorithm>

#include "analysis/support/error.h"
#include "src/document/edit_effect.h"

namespace tidemark {

/// The one kind of undo step: it trades the document's state for the one that it holds.
class Document::Swap : public QUndoCommand {
public:
    Swap(Document& document, const QString& title, State state, Gesture gesture,
         std::shared_ptr<const Result> result = {})
        : QUndoCommand(title),
          document_(document),
          state_(std::move(state)),
          result_(std::move(result)),
          gesture_(gesture) {}

    void redo() override {
        State next = std::exchange(state_, document_.state_);
        if (next.model->step.graph == state_.model->step.graph) return document_.enter(std::move(next));
        // The views cannot go on showing the result of another graph while a job catches up.
        auto result = result_ ? std::exchange(result_, nullptr) : std::make_shared<const Result>(next);
        document_.enterGraph(std::move(next), std::move(result), document_.views_.saved());
    }
    void undo() override {
        document_.setupLane_.cancel();
        redo();
    }
    int id() const override { return gesture_ == Gesture::None ? -1 : static_cast<int>(gesture_); }
    bool mergeWith(const QUndoCommand* /*later*/) override {
        setObsolete(state_.sameAs(document_.state_));
        return true;
    }

private:
    Document& document_;
    State state_;
    std::shared_ptr<const Result> result_;  ///< If it is known already.
    Gesture gesture_;
};

Document::Document() {
    history_.setUndoLimit(200);
    connect(&search_, &Search::frontierChanged, this, &Document::followFrontier);
    loadLane_.onIdle = [this] {
        if (!std::exchange(wantedChoices_, std::nullopt)) return;
        if (!setupLane_.busy()) wantedSetup_.reset();
        Q_EMIT modelChanged();
    };
    setupLane_.onIdle = [this] {
        if (std::exchange(wantedSetup_, std::nullopt)) Q_EMIT modelChanged();
    };
}

void Document::enterGraph(State state, std::shared_ptr<const Result> result, const QJsonObject& view) {
    setupLane_.cancel();
    evaluateLane_.cancel();
    search_.clear();
    wantedSetup_.reset();
    wantedChoices_.reset();
    selection_ = {};
    instant_.reset();
    result_ = std::move(result);
    enter(std::move(state));
    Q_EMIT opened();
    Q_EMIT resultChanged();
    Q_EMIT selectionChanged();
    views_.restore(view);
}

void Document::changeGraph(const QString& title, const State& next, std::shared_ptr<const Result> result) {
    history_.push(new Swap(*this, title, next, Gesture::None, std::move(result)));
}

void Document::enter(State state) {
    remark_.clear();
    proposalLane_.cancel();
    const bool otherModel = state.model != state_.model;
    state_ = std::move(state);
    evaluateState();
    if (otherModel) Q_EMIT modelChanged();
    if (alwaysSearch_ || state_.origin == Origin::Best) search_.follow(state_);
    Q_EMIT stateChanged();
}

void Document::evaluateState() {
    evaluateLane_.follow([this, state = state_](const Job& job) {
        job.deliver([this, result = std::make_shared<const Result>(state)] {
            if (result->model != result_->model) instant_.reset();
            result_ = result;
            Q_EMIT resultChanged();
        });
    });
}

void Document::change(const QString& title, State next, Gesture gesture) {
    if (next.sameAs(state_))
        enter(std::move(next));
    else
        history_.push(new Swap(*this, title, std::move(next), gesture));
}

void Document::edit(const PlanEdit& edit, const State& start, Gesture gesture) {
    MarkedPlan edited = edit.appliedTo(start.editor(), start.marked);
    // `start` may be the state that is about to be replaced.
    QString remark = remarkOn(edit, start, edited);
    change(titleOf(edit), edited == start.marked ? start : start.withPlan(std::move(edited), Origin::Hand), gesture);
    remark_ = std::move(remark);
}

void Document::adopt(const FrontierPoint& point) {
    if (search_.current()) change("Adopt plan", state_.withPlan(model().editor().mark(point.plan), Origin::Frontier));
}

State Document::withBestPlan(const State& state) const {
    if (!search_.current()) return state.withPlan(state.marked, Origin::Best);
    const Frontier& frontier = search_.frontier();
    if (state.deviceDecides()) return state.withPlan(model().editor().mark(search_.onDevice().best.plan), Origin::Best);
    const FrontierPoint* best = frontier.within(state.limit());
    return state.withPlan(model().editor().mark((best ? *best : frontier.points.front()).plan), Origin::Best);
}

void Document::followFrontier() {
    if (state_.origin != Origin::Best || !search_.current()) return;
    state_ = withBestPlan(state_);
    evaluateState();
    Q_EMIT stateChanged();
}

void Document::adoptBest() {
    if (state_.budget && state_.budget->unit == Budget::Unit::Slots)
        return adoptStrategy({Strategy::Revolve, state_.budget});
    search_.resume();
    // Always a step of its own: the plan may be replaced only later, when the frontier arrives.
    if (state_.origin != Origin::Best) history_.push(new Swap(*this, "Best plan", withBestPlan(state_), Gesture::None));
}

void Document::adoptStrategy(const StrategyRequest& request, Gesture gesture) {
    const QString name = QString::fromUtf8(choiceOf(request.strategy).label);
    proposalLane_.replace("Planning: " + name, [=, this, model = state_.model,
                                                target = state_.target()](const Job& job) {
        StrategyRequest stoppable = request;
        stoppable.target = target;
        stoppable.stop = job.stop;
        const auto proposal = std::make_shared<const Proposal>(model->baseline->propose(stoppable));
        job.deliver([=, this] {
            State next = state_.withPlan(model->editor().mark(proposal->plan.value_or(BoundPlan{})), Origin::Strategy);
            next.request = request;
            if (!proposal->plan) next.schedule = {proposal, &proposal->evaluation};
            change(name, std::move(next), gesture);
        });
    });
}

void Document::setBudget(const std::optional<Budget>& budget, Gesture drag) {
    State next = state_;
    next.budget = budget;
    const Gesture gesture = drag == Gesture::None ? beginGesture() : drag;
    const bool inSlots = budget && budget->unit == Budget::Unit::Slots;
    const bool follows = drag != Gesture::None || (next.origin != Origin::Hand && next.origin != Origin::File);
    const bool byStrategy = next.origin == Origin::Strategy && drag == Gesture::None;
    if (follows && !inSlots && !byStrategy) {
        search_.resume();
        next = withBestPlan(next);
    }
    if (inSlots && next.origin == Origin::Best) next.origin = Origin::Frontier;
    change("Change budget", std::move(next), gesture);
    if (follows && (inSlots || byStrategy))
        adoptStrategy({byStrategy ? state_.request.strategy : Strategy::Revolve, budget}, gesture);
}

void Document::pin(Range stages, bool pinned) {
    State next = state_;
    std::erase_if(next.pinned, [&](int stage) { return stages.contains(stage); });
    for (int stage = stages.begin; pinned && stage < stages.end; ++stage) next.pinned.push_back(stage);
    std::ranges::sort(next.pinned);
    change(pinned ? "Pin" : "Unpin", std::move(next));
}

void Document::setRegionsOnly(bool regionsOnly) {
    State next = state_;
    next.regionsOnly = regionsOnly;
    if (MarkedPlan limited = next.editor().limited(next.marked); limited != next.marked)
        next = next.withPlan(std::move(limited), next.origin);
    change("Whole modules only", std::move(next));
}

void Document::select(const Part& part) {
    if (std::exchange(selection_, part) != part) Q_EMIT selectionChanged();
}

void Document::selectInstant(const std::optional<Run>& instant) {
    instant_ = instant;
    Q_EMIT selectionChanged();
}

}  // namespace tidemark
