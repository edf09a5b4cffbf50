#include "analysis/checkpoint/strategies/dtr.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "analysis/support/dice.h"

namespace tidemark {
namespace {

/// Connected groups of absent buffers, each with the cost of making all of it again. As in the DTR paper, a group is
/// not split when a member returns.
class AbsentGroups {
public:
    int add(double cost) {
        parents_.push_back(static_cast<int>(parents_.size()));
        costs_.push_back(cost);
        return parents_.back();
    }
    int find(int group) {
        while (parents_[group] != group) group = parents_[group] = parents_[parents_[group]];
        return group;
    }
    void merge(int into, int other) {
        into = find(into);
        other = find(other);
        if (into == other) return;
        parents_[other] = into;
        costs_[into] += costs_[other];
    }
    double& cost(int group) { return costs_[find(group)]; }

private:
    std::vector<int> parents_;
    std::vector<double> costs_;
};

class Evictor {
public:
    Evictor(const RematProblem& problem, Bytes budget)
        : problem_(problem), room_(budget - problem.resident), states_(problem.buffers.size()) {
        for (int node = 0; node < problem.nodes.size(); ++node) learn(node);
    }

    std::optional<std::vector<int>> run() {
        const std::size_t mostRuns =
            3 * problem_.nodes.size() + std::min<std::size_t>(10 * problem_.nodes.size(), 20'000);
        for (; current_ < problem_.nodes.size(); ++current_) {
            want(current_);
            while (!waiting_.empty()) {
                if (order_.size() + waiting_.size() > mostRuns) return std::nullopt;
                const int maker = missingMaker(waiting_.back());
                if (maker >= 0 && !problem_.nodes[maker].repeatable) return std::nullopt;
                maker >= 0 ? want(maker) : runWaiting();
            }
            for (const int buffer : spent_) release(buffer);
            spent_.clear();
        }
        return std::move(order_);
    }

private:
    static constexpr int absent = RematProblem::fresh;
    static constexpr int candidatesPerEviction = 48;

    struct State {
        double cost = 0;
        bool evictable = true;
        int lastUser = 0;
        std::vector<int> neighbours;  ///< Buffers that it is made from, or that are made from it.
        int version = absent;
        int locks = 0;
        int usedAt = 0;
        int group = -1;      ///< While it is absent.
        int poolIndex = -1;  ///< While it could be evicted.
    };

    void learn(int index) {
        const auto& node = problem_.nodes[index];
        for (const auto& made : node.accesses) {
            State& state = states_[made.buffer];
            state.lastUser = index;
            if (!made.writes()) continue;
            state.cost += node.cost;
            state.evictable = state.evictable && node.repeatable;
            for (const auto& source : node.accesses) {
                if (source.writes() || !node.repeatable) continue;
                state.neighbours.push_back(source.buffer);
                states_[source.buffer].neighbours.push_back(made.buffer);
            }
        }
    }

    void want(int node) {
        waiting_.push_back(node);
        for (const auto& access : problem_.nodes[node].accesses) ++states_[access.buffer].locks;
    }

    int missingMaker(int node) const {
        for (const auto& access : problem_.nodes[node].accesses) {
            if (access.reads() && states_[access.buffer].version != access.needs) {
                return problem_.buffers[access.buffer].makers[access.needs];
            }
        }
        return -1;
    }

    void runWaiting() {
        const int node = waiting_.back();
        waiting_.pop_back();
        order_.push_back(node);
        const auto& accesses = problem_.nodes[node].accesses;
        for (const auto& access : accesses) {
            State& state = states_[access.buffer];
            if (state.version == absent) admit(access.buffer);
            state.version = access.leaves;
            state.usedAt = static_cast<int>(order_.size());
            if (state.lastUser <= current_) spent_.push_back(access.buffer);
        }
        while (held_ > room_ && evictOne()) {
        }
        for (const auto& access : accesses) --states_[access.buffer].locks;
    }

    void admit(int buffer) {
        State& state = states_[buffer];
        held_ += problem_.buffers[buffer].bytes;
        if (state.group >= 0) groups_.cost(std::exchange(state.group, -1)) -= state.cost;
        if (!state.evictable || problem_.buffers[buffer].bytes == 0) return;
        state.poolIndex = static_cast<int>(pool_.size());
        pool_.push_back(buffer);
    }

    /// A buffer that cannot be made again stays for as long as something might have to be made from it.
    void release(int buffer) {
        const State& state = states_[buffer];
        if (state.version != absent && (state.evictable || state.neighbours.empty())) evict(buffer);
    }

    void evict(int buffer) {
        State& state = states_[buffer];
        held_ -= problem_.buffers[buffer].bytes;
        state.version = absent;
        if (state.poolIndex >= 0) {
            states_[pool_.back()].poolIndex = state.poolIndex;
            pool_[std::exchange(state.poolIndex, -1)] = pool_.back();
            pool_.pop_back();
        }
        state.group = groups_.add(state.cost);
        for (const int neighbour : state.neighbours) {
            if (states_[neighbour].group >= 0) groups_.merge(state.group, states_[neighbour].group);
        }
    }

    double worthKeeping(int buffer) {
        const State& state = states_[buffer];
        double cost = state.cost;
        counted_.clear();
        for (const int neighbour : state.neighbours) {
            if (states_[neighbour].group < 0) continue;
            const int group = groups_.find(states_[neighbour].group);
            if (std::ranges::find(counted_, group) != counted_.end()) continue;
            counted_.push_back(group);
            cost += groups_.cost(group);
        }
        const auto staleness = static_cast<double>(order_.size() + 1 - state.usedAt);
        return cost / (static_cast<double>(problem_.buffers[buffer].bytes) * staleness);
    }

    /// A large pool is sampled, so that an eviction takes constant time.
    bool evictOne() {
        const bool sampled = pool_.size() > candidatesPerEviction;
        int victim = -1;
        double least = std::numeric_limits<double>::infinity();
        for (int draw = 0; draw < pool_.size() && (draw < candidatesPerEviction || victim < 0); ++draw) {
            const int buffer = pool_[sampled ? dice_.below(pool_.size()) : draw];
            if (states_[buffer].locks > 0) continue;
            if (const double worth = worthKeeping(buffer); worth < least) {
                least = worth;
                victim = buffer;
            }
        }
        if (victim >= 0) evict(victim);
        return victim >= 0;
    }

    const RematProblem& problem_;
    Bytes room_;
    Bytes held_ = 0;
    int current_ = 0;
    std::vector<State> states_;
    AbsentGroups groups_;
    std::vector<int> order_, waiting_, pool_, spent_, counted_;
    Dice dice_{1};
};

}  // namespace

std::optional<RematSchedule> evictOnline(const RematProblem& problem, Bytes budget) {
    const auto order = Evictor(problem, budget).run();
    if (!order) return std::nullopt;
    return measureOrder(problem, *order);
}

}  // namespace tidemark
