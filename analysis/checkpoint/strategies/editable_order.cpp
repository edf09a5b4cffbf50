#include "analysis/checkpoint/strategies/editable_order.h"

#include <utility>

namespace tidemark {

void EditableOrder::assign(std::span<const int> order) {
    const int size = (static_cast<int>(order.size()) + 1) * spacing;
    places_.assign(size, vacant);
    runs_.assign(problem_.nodes.size(), 0);
    homes_.resize(problem_.nodes.size());
    uses_.resize(problem_.buffers.size());
    constexpr int fresh = RematProblem::fresh;
    for (auto& uses : uses_) uses.assign({{-1, fresh, fresh}, {size, fresh, fresh}});
    memory_.reset(size + 1);
    edits_.clear();
    cost_ = 0;
    mismatches_ = 0;
    int place = 0;
    for (const int node : order) {
        place += spacing;
        if (runs_[node] == 0) homes_[node] = place;
        put(node, place);
    }
}

void EditableOrder::insert(int node, int place) {
    edits_.push_back({place, vacant});
    put(node, place);
}

void EditableOrder::erase(int place) {
    edits_.push_back({place, places_[place]});
    take(place);
}

void EditableOrder::undoEdits() {
    for (; !edits_.empty(); edits_.pop_back()) {
        const auto [place, before] = edits_.back();
        before == vacant ? take(place) : put(before, place);
    }
}

const EditableOrder::Use* EditableOrder::useFrom(int buffer, int place) const {
    // A binary search without branches: most buffers have a handful of uses, in no predictable place.
    const Use* use = uses_[buffer].data();
    for (std::size_t count = uses_[buffer].size() - 1; count > 1; count -= count / 2) {
        use += use[count / 2].place < place ? count / 2 : 0;
    }
    return use + 1;
}

void EditableOrder::put(int node, int place) {
    places_[place] = node;
    ++runs_[node];
    cost_ += problem_.nodes[node].cost;
    for (const auto& [buffer, needs, leaves] : problem_.nodes[node].accesses) {
        auto& uses = uses_[buffer];
        const auto use = uses.insert(uses.begin() + (useFrom(buffer, place) - uses.data()), {place, needs, leaves});
        account(buffer, &*use, 1);
    }
}

void EditableOrder::take(int place) {
    const int node = std::exchange(places_[place], vacant);
    --runs_[node];
    cost_ -= problem_.nodes[node].cost;
    for (const auto& access : problem_.nodes[node].accesses) {
        auto& uses = uses_[access.buffer];
        const Use* use = useFrom(access.buffer, place);
        account(access.buffer, use, -1);
        uses.erase(uses.begin() + (use - uses.data()));
    }
}

/// Adds or removes what one use changes. A buffer is freed after each use that no read follows directly.
void EditableOrder::account(int buffer, const Use* use, int sign) {
    const Use &before = use[-1], &after = use[1];
    const auto mismatch = [](const Use& first, const Use& second) {
        return static_cast<int>(second.reads() && second.needs != first.leaves);
    };
    mismatches_ += sign * (mismatch(before, *use) + mismatch(*use, after) - mismatch(before, after));

    const Bytes bytes = sign * problem_.buffers[buffer].bytes;
    if (!use->reads()) memory_.add(use->place, bytes);
    if (!after.reads()) memory_.add(use->place + 1, -bytes);
    if (use->reads() != after.reads()) memory_.add(before.place + 1, use->reads() ? bytes : -bytes);
}

}  // namespace tidemark
