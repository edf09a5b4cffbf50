#pragma once

#include <span>
#include <vector>

#include "analysis/checkpoint/strategies/peak_tree.h"
#include "analysis/checkpoint/strategies/remat_problem.h"

namespace tidemark {

/// An order whose exact peak and cost follow each edit. Runs lie on a line of places with room between them, so that
/// an edit moves no other run. It may pass through states that cannot run.
class EditableOrder {
public:
    static constexpr int vacant = -1;
    static constexpr int spacing = 8;

    /// One run's access to a buffer.
    struct Use {
        int place;
        int needs;
        int leaves;

        bool reads() const { return needs != RematProblem::fresh; }
        bool writes() const { return needs != leaves; }
    };
    struct Edit {
        int place;
        int before;  ///< The node that was there, or `vacant`.
    };

    explicit EditableOrder(const RematProblem& problem) : problem_(problem) {}

    /// Spreads the runs evenly.
    void assign(std::span<const int> order);
    void insert(int node, int place);
    void erase(int place);

    std::span<const Edit> edits() const { return edits_; }
    void keepEdits() { edits_.clear(); }
    void undoEdits();

    bool canRun() const { return mismatches_ == 0; }
    double cost() const { return cost_; }
    Bytes peak() { return problem_.resident + memory_.peak(); }
    int peakPlace() { return memory_.peakPosition(); }

    /// The node at each place, or `vacant`.
    const std::vector<int>& places() const { return places_; }
    int runsOf(int node) const { return runs_[node]; }
    /// Where `assign` put the node's first run.
    int homeOf(int node) const { return homes_[node]; }

    /// By place, between two sentinels that neither read nor write.
    std::span<const Use> usesOf(int buffer) const { return uses_[buffer]; }
    /// The buffer's first use at or after a place. Its neighbours are valid too.
    const Use* useFrom(int buffer, int place) const;

private:
    void put(int node, int place);
    void take(int place);
    void account(int buffer, const Use* use, int sign);

    const RematProblem& problem_;
    std::vector<int> places_, runs_, homes_;
    std::vector<std::vector<Use>> uses_;
    std::vector<Edit> edits_;
    PeakTree memory_;
    double cost_ = 0;
    int mismatches_ = 0;  ///< Reads that follow a use which leaves another version.
};

}  // namespace tidemark
